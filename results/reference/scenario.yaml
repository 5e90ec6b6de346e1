name: incident
description: A sale takes a product page from 50k to 300k requests/s; a scraper joins in, the best-seller and a batch expire, and Redis is cut off.
duration: 34s
timeout: 1s
interval: 100ms
settle: 1s
data: {products: 408k, value_size: 512B}
database: {connections: 200, query_time: 100ms}
service: {workers: 2048, late_fill: false}
cache:
  ttl: 1h
  preload: {steady: peak}
  batch: {offset: 1, top: 8k, expires: 12s}
phases:
  calm: 0s
  sale: 2s
  scraping: 5s
  hot-key: 9s
  peak: 12s
  outage: 21s
  back: 24s
  degraded: 26s
  recovery: 30s
traffic:
  shoppers:
    rate:
      - {at: 2s, rate: 49.5k}
      - {at: 2s, rate: 180k}
      - {at: 29s, rate: 180k}
      - {at: 29s, rate: 49.5k}
    keys: {zipf: 1.2, offset: 8001}
  best-seller:
    from: 2s
    until: 29s
    rate: 45k
    keys:
      ids: [1]
  sale-items:
    from: 2s
    until: 29s
    rate: 45k
    keys: {uniform: 8k, offset: 1}
  dead-links:
    rate:
      - {at: 2s, rate: 500}
      - {at: 2s, rate: 0}
      - {at: 29s, rate: 0}
      - {at: 29s, rate: 500}
    keys: {absent: random}
  scraper:
    from: 5s
    until: 29s
    rate: 30k
    keys: {absent: random}
faults:
  - at: 9s
    kind: expire
    ids: [1]
  - {at: 21s, for: 3s, kind: redis_down}
  - {at: 26s, kind: enable, mitigation: db_limit}
  - {at: 26s, kind: enable, mitigation: fallback}
standby:
  db_limit: {rate: 800}
  fallback: {snapshot: 0%}
variants:
  before:
    expect:
      - {metric: redis_hit_ratio, above: 98.5%, below: 99.5%, during: calm}
      - {metric: redis_hit_ratio, above: 88%, below: 92%, during: scraping}
      - {metric: redis_hit_ratio, above: 73%, below: 77%, during: hot-key}
      - {metric: redis_hit_ratio, above: 58%, below: 62%, during: peak}
      - {metric: db_demand, above: 110k, below: 130k, during: peak}
      - metric: p99
        above: 999ms
        traffic: [shoppers, best-seller, sale-items]
        during: peak
      - {metric: availability, below: 95%, during: scraping}
      - {metric: availability, below: 77%, during: hot-key}
      - {metric: availability, below: 62%, during: peak}
      - {metric: availability, above: 90%, during: recovery}
  after:
    mitigations:
      warmup: true
      bloom: {false_positive: 0.01%}
      mutex: true
      local_cache: {size: 10k}
      ttl_jitter: {spread: 20%}
      db_limit: {rate: 800}
      breaker: true
      fallback: {snapshot: 20%}
    expect:
      - {metric: redis_hit_ratio, above: 99.5%, during: peak}
      - {metric: local_hit_ratio, above: 80%, during: peak}
      - {metric: db_demand, below: 1000, each: 1s}
      - {metric: db_wanted, below: 1000, each: 1s, during: calm}
      - {metric: db_wanted, below: 1000, each: 1s, during: peak}
      - metric: p50
        below: 2ms
        traffic: [shoppers, best-seller, sale-items]
        during: peak
      - metric: p99
        below: 15ms
        traffic: [shoppers, best-seller, sale-items]
        during: peak
      - metric: ok
        above: 99.99%
        traffic: [shoppers, best-seller, sale-items]
        during: peak
      - {metric: availability, above: 95%, during: outage}
      - {metric: failed, below: 1, total: true}
      - {metric: redis_recovery, fault: redis_down, below: 250ms}
