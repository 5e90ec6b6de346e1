description: A database of 300/s behind 90% hits at 2,400/s. The cache is flushed, and late answers do not fill it.
duration: 15s
timeout: 500ms
phases: {healthy: 0s, flushed: 2s, long-after: 9s, easing: 11s, eased: 13s}
data: {products: 1000}
database: {connections: 3, query_time: 10ms}
service: {late_fill: false}
traffic:
  cached: {rate: [{at: 11s, rate: 2160}, {at: 11s, rate: 216}], keys: {uniform: 1000}}
  uncached: {rate: [{at: 11s, rate: 240}, {at: 11s, rate: 24}], keys: {absent: random}}
faults:
  - {at: 2s, kind: flush}
variants:
  none: {}
  db_limit: {mitigations: {db_limit: {rate: 295}}}
