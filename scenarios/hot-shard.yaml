name: hot-shard
description: One key takes most of the traffic, so one shard of three does nearly all the work.
duration: 5s
interval: 250ms

data: {products: 20k, value_size: 1KB}
redis: {topology: cluster}
service: {workers: 1024}

phases: {calm: 0s, sale: 1s}

traffic:
  shoppers: {rate: 6k, keys: {uniform: 20k}}
  best-seller: {from: 1s, rate: 24k, keys: {ids: [1]}}

variants:
  before:
    expect:
      - {metric: redis_busiest, above: 24k, during: sale}
  after:
    mitigations:
      hot_key_split: {top: 1, copies: 6}
    expect:
      - {metric: redis_busiest, below: 11k, during: sale} # a third of 30k
      - {metric: availability, above: 99.99%}
  local-cache: # takes the key off Redis altogether
    mitigations:
      local_cache: {size: 100}
    expect:
      - {metric: redis_busiest, below: 3k, during: sale}
      - {metric: availability, above: 99.99%}
