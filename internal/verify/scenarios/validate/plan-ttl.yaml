description: A flat catalogue under a short, jittered TTL.
duration: 4s
settle: 5s
data: {products: 30k, value_size: 1500B}
database: {connections: 60, query_time: 5ms}
cache: {ttl: 2s, preload: none}
traffic:
  shoppers: {rate: 8k, keys: {zipf: 0.75}}
mitigations: {ttl_jitter: {spread: 30%}}
