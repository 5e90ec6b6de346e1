name: cold-local
description: A million requests/s from the first instant, at a local cache that is empty. The backlog must drain.
duration: 8s
settle: 0s
phases: {filling: 0s, warm: 2s}

traffic:
  shoppers: {rate: 1M, keys: {zipf: 1.2}}

mitigations:
  id_check: true
  bloom: true
  null_cache: true
  local_cache: true
  singleflight: true
  ttl_jitter: true
  db_limit: true
  breaker: true
  fallback: true

expect:
  - {metric: availability, above: 99.99%}
  - {metric: p99, below: 15ms, during: warm}
