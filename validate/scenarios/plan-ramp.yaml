description: A short run that never settles, with part of the catalogue preloaded, a ramp and a batch.
duration: 6s
data: {products: 80k, value_size: 300B}
database: {connections: 100, query_time: 6ms}
service: {instances: 2}
cache: {ttl: 20s, preload: 15k, batch: {top: 6k, expires: 2s}}
traffic:
  shoppers: {rate: [{at: 0s, rate: 3k}, {at: 5s, rate: 14k}], keys: {zipf: 1.15}}
  crawler: {from: 3s, rate: 1500, keys: {uniform: 80k}}
mitigations: {local_cache: {size: 1500}, ttl_jitter: {spread: 10%}}
