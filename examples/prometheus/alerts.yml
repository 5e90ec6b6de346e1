# The first two rules read the /metrics of `cachedrill serve`, or of a service
# that exports the same names. The third reads redis_exporter.
groups:
  - name: cache
    rules:
      - alert: CacheHitRatioLow
        expr: cache_hit_ratio{layer="redis"} < 0.95
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Redis answers only {{ $value | humanizePercentage }} of lookups on {{ $labels.instance }}.

      # Summed, because the database takes the misses of every instance.
      - alert: CacheMissToDbHigh
        expr: sum by (job) (cache_miss_to_db_qps) > 5000
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanize }} reads a second from {{ $labels.job }} reach the database."

      - alert: RedisKeyExpireSpike
        expr: rate(redis_expired_keys_total[1m]) > 10000
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanize }} keys a second expire on {{ $labels.instance }}."
