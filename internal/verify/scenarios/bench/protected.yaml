name: protected
description: The protected service of the incident at a million requests/s.
duration: 8s
settle: 2s

traffic:
  shoppers: {rate: 400k, keys: {zipf: 1.2}}
  best-seller: {rate: 200k, keys: {ids: [1]}}
  scraper: {rate: 400k, keys: {absent: random}}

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
  - {metric: p99, below: 15ms}
