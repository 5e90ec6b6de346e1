description: A short run that never settles, with part of the catalogue preloaded, a falling rate and a batch.
duration: 6s
data: {products: 60k, value_size: 700B}
database: {connections: 100, query_time: 7ms}
service: {instances: 3}
cache: {ttl: 10m, preload: 25k, batch: {top: 8k, expires: 2500ms}}
traffic:
  shoppers: {rate: [{at: 1s, rate: 15k}, {at: 6s, rate: 6k}], keys: {zipf: 1.0}}
  offers: {from: 2s, rate: 2k, keys: {uniform: 3000}}
mitigations: {local_cache: {size: 2500}, singleflight: true}
