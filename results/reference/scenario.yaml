name: incident
description: A sale takes a product page from 50k to 300k requests/s; a scraper joins in, the best-seller and a batch expire, and Redis is cut off.
duration: 24s
timeout: 1s
interval: 100ms
settle: 2s
data: {products: 500k, value_size: 512B}
database: {connections: 50, query_time: 10ms}
service: {workers: 2048, late_fill: false}
cache:
  ttl: 1h
  batch: {top: 10k, expires: 9s}
phases: {calm: 0s, peak: 4s, outage: 16s, recovery: 19s}
traffic:
  shoppers:
    rate:
      - {at: 4s, rate: 49.5k}
      - {at: 4s, rate: 120k}
      - {at: 20s, rate: 120k}
      - {at: 21s, rate: 49.5k}
    keys: {zipf: 1.2}
  dead-links:
    rate:
      - {at: 4s, rate: 500}
      - {at: 4s, rate: 0}
      - {at: 20s, rate: 0}
      - {at: 21s, rate: 500}
    keys: {absent: random}
  best-seller:
    from: 4s
    until: 21s
    rate:
      - {at: 20s, rate: 60k}
      - {at: 21s, rate: 0}
    keys:
      ids: [1]
  scraper:
    from: 4s
    until: 21s
    rate:
      - {at: 20s, rate: 120k}
      - {at: 21s, rate: 0}
    keys: {absent: random}
faults:
  - at: 6s
    kind: expire
    ids: [1]
  - {at: 16s, for: 3s, kind: redis_down}
variants:
  before:
    expect:
      - {metric: redis_hit_ratio, above: 98.5%, during: calm}
      - {metric: redis_hit_ratio, below: 65%, during: peak}
      - {metric: db_demand, above: 100k, during: peak}
      - metric: p99
        above: 999ms
        traffic: [shoppers, best-seller]
        during: peak
      - metric: ok
        below: 60%
        traffic: [shoppers, best-seller]
        during: peak
  after:
    mitigations:
      id_check: true
      bloom: {false_positive: 0.01%}
      null_cache: true
      local_cache: {size: 10k}
      singleflight: true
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
        below: 1ms
        traffic: [shoppers, best-seller]
        during: peak
      - metric: p99
        below: 7.5ms
        traffic: [shoppers, best-seller]
        during: peak
      - metric: ok
        above: 99.99%
        traffic: [shoppers, best-seller]
        during: peak
      - metric: ok
        above: 97%
        traffic: [shoppers, best-seller]
        during: outage
      - {metric: failed, below: 1, total: true}
      - {metric: redis_recovery, fault: redis_down, below: 250ms}
