description: Four small local caches that refresh, in front of Redis.
duration: 4s
settle: 6s
data: {products: 40k}
database: {connections: 80, query_time: 8ms}
service: {instances: 4}
cache: {ttl: 3s, preload: none}
traffic:
  shoppers: {rate: 16k, keys: {zipf: 1.05}}
mitigations: {local_cache: {size: 600, ttl: 4s, refresh: 1500ms}, singleflight: true}
