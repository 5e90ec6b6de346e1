description: A start from the steady state, behind two local caches that hold most of what is read.
duration: 4s
data: {products: 100k}
database: {connections: 100, query_time: 5ms}
service: {instances: 2}
cache: {ttl: 1m, preload: steady}
traffic:
  shoppers: {rate: 20k, keys: {zipf: 0.9}}
mitigations: {local_cache: {size: 40k, ttl: 1m, refresh: 20s}, singleflight: true}
