name: soak
description: A protected service at 300k requests/s for 30 minutes.
duration: 30m
settle: 2s

data: {products: 500k}
service: {late_fill: false}
cache:
  ttl: 1h
  batch: {top: 10k, expires: 5m}

phases: {first: 0s, middle: 10m, last: 20m}

traffic:
  shoppers: {rate: 120k, keys: {zipf: 1.2}}
  best-seller: {rate: 60k, keys: {ids: [1]}}
  scraper: {rate: 120k, keys: {absent: random}}

faults:
  - {at: 2m, kind: expire, ids: [1]}
  - {at: 15m, for: 3s, kind: redis_down}

mitigations:
  id_check: true
  bloom: true
  null_cache: true
  local_cache: true
  singleflight: true
  ttl_jitter: true
  db_limit: {rate: 800}
  breaker: true
  fallback: {snapshot: 20%}

expect:
  - {metric: db_demand, below: 1000, each: 1s}
  - {metric: availability, above: 99.99%}
  - {metric: redis_hit_ratio, above: 99.5%}
  - {metric: p99, below: 15ms, traffic: [shoppers, best-seller]}
  - {metric: harness_memory, below: 300MB, during: first}
  - {metric: harness_memory, below: 300MB, during: last}
