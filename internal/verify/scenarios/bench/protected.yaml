name: protected
description: A protected service at two million requests/s.
duration: 8s
settle: 2s

traffic:
  shoppers: {rate: 800k, keys: {zipf: 1.2}}
  best-seller: {rate: 400k, keys: {ids: [1]}}
  scraper: {rate: 800k, keys: {absent: random}}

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
