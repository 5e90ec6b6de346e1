description: Three shards, with early refresh of the hot keys.
duration: 3s
settle: 4s
data: {products: 60k, value_size: 3KB}
database: {connections: 120, query_time: 12ms}
redis: {topology: cluster}
cache: {ttl: 1800ms, preload: none}
traffic:
  shoppers: {rate: 10k, keys: {zipf: 0.95}}
mitigations: {early_refresh: {workers: 32}, ttl_jitter: true}
