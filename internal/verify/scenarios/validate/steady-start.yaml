description: A start from the steady state, with a cold tail, jitter, writes and null markers.
duration: 4s
data: {products: 200k}
database: {connections: 100, query_time: 5ms}
cache: {ttl: 2m, preload: steady}
traffic:
  shoppers: {rate: 16k, keys: {zipf: 1.0}, writes: 1%}
  dead-links: {rate: 2k, keys: {absent: 20k}}
mitigations: {ttl_jitter: true, null_cache: {ttl: 30s}, singleflight: true}
