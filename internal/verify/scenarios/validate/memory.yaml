description: A hundred thousand local hits, then fifty million.
duration: 51s
data: {products: 100}
phases: {few: 0s, many: 1s}
traffic:
  few: {rate: 1M, until: 100ms, keys: {uniform: 100}, arrivals: uniform}
  many: {rate: 1M, from: 1s, keys: {uniform: 100}, arrivals: uniform}
mitigations: {local_cache: true}
