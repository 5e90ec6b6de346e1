# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: a low Redis hit ratio fires after five minutes; a local one or a short dip never does
    interval: 1m
    input_series:
      - {series: 'cache_hit_ratio{layer="redis",instance="a"}', values: 0.99 0.99 0.6x10}
      - {series: 'cache_hit_ratio{layer="local",instance="a"}', values: 0.8x12}
      - {series: 'cache_hit_ratio{layer="redis",instance="b"}', values: 0.99 0.99 0.6x2 0.99x7}
    alert_rule_test:
      - {alertname: CacheHitRatioLow, eval_time: 6m45s, exp_alerts: []}
      - alertname: CacheHitRatioLow
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, layer: redis, instance: a}
            exp_annotations: {summary: Redis answers only 60% of lookups on a.}

  - name: misses are added over the instances, and fire after two minutes
    interval: 1m
    input_series:
      - {series: 'cache_miss_to_db_qps{job="shop",instance="a"}', values: 250 3000x3 250}
      - {series: 'cache_miss_to_db_qps{job="shop",instance="b"}', values: 250 3000x3 250}
      - {series: 'cache_miss_to_db_qps{job="search",instance="c"}', values: 5000x5}
    alert_rule_test:
      - {alertname: CacheMissToDbHigh, eval_time: 2m45s, exp_alerts: []}
      - alertname: CacheMissToDbHigh
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: shop}
            exp_annotations: {summary: 6k reads a second from shop reach the database.}
      - {alertname: CacheMissToDbHigh, eval_time: 5m, exp_alerts: []}

  - name: a lasting wave of expiries fires; a steady trickle does not
    interval: 15s
    input_series:
      - {series: 'redis_expired_keys_total{instance="wave"}', values: 0x8 300000+300000x16}
      - {series: 'redis_expired_keys_total{instance="trickle"}', values: 0+15000x25}
    alert_rule_test:
      - {alertname: RedisKeyExpireSpike, eval_time: 3m, exp_alerts: []}
      - alertname: RedisKeyExpireSpike
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: wave}
            exp_annotations: {summary: 20k keys a second expire on wave.}
