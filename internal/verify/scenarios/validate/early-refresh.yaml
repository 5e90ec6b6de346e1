description: Two hundred hot keys, at 250 reads a second each, fall due once.
duration: 3s
data: {products: 200}
database: {connections: 500, query_time: 200ms}
cache: {batch: {top: 200, expires: 2500ms}}
traffic:
  hot: {rate: 50k, keys: {uniform: 200}}
mitigations: {early_refresh: {workers: 500}}
