description: Fifty million local hits.
duration: 25s
data: {products: 100}
traffic:
  readers: {rate: 2M, keys: {uniform: 100}, arrivals: uniform}
mitigations: {local_cache: true}
