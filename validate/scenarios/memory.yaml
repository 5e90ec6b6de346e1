description: A hundred thousand local hits, then fifty million.
duration: 26s
data: {products: 100}
phases: {few: 0s, many: 1s}
traffic:
  few: {rate: 2M, until: 50ms, keys: {uniform: 100}, arrivals: uniform}
  many: {rate: 2M, from: 1s, keys: {uniform: 100}, arrivals: uniform}
mitigations: {local_cache: true}
