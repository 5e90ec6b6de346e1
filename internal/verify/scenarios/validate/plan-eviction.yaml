description: A Redis that holds a twentieth of the catalogue.
duration: 4s
settle: 7s
data: {products: 200k, value_size: 900B}
database: {connections: 60, query_time: 3ms}
redis: {maxmemory: 13MB}
cache: {preload: none}
traffic:
  shoppers: {rate: 12k, keys: {zipf: 1.0}}
