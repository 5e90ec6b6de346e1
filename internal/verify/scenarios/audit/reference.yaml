name: reference
description: The reference service as a small one, with every mitigation. Each audit switches some of them off.
duration: 8s
data: {products: 20k}
cache: {preload: none}
# With the default of 2,048, no modest rate could fill the workers.
service: {workers: 128}
traffic:
  shoppers: {rate: 200, keys: {zipf: 1}}
# `serve` runs no fault. This one tells it that Redis may be emptied, which would otherwise make it stop.
faults: [{at: 1s, kind: exec, run: ["true"]}]
mitigations:
  drop_abandoned: true
  id_check: true
  bloom: true
  null_cache: true
  fallback: true
  local_cache: true
  db_concurrency: true
  singleflight: true
  hot_key_split: true
  big_values: true
  ttl_jitter: true
  logical_expiry: true
  early_refresh: true
  mutex: true
  db_limit: {rate: 400} # twice the traffic
  breaker: true
  warmup: {top: 200} # 1% of the catalogue
  invalidation: {strategy: lease_retry}
