description: Absent IDs that never repeat, and then fifty that do.
duration: 4s
phases: {start: 0s, unique: 1s, switch: 2s, repeating: 3s}
data: {products: 10}
database: {query_time: 1ms}
traffic:
  unique: {until: 2s, rate: 5k, keys: {absent: random}}
  repeating: {from: 2s, rate: 5k, keys: {absent: 50}}
variants:
  none: {}
  null_cache: {mitigations: {null_cache: true}}
