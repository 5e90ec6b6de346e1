description: One hot key expires eight times.
duration: 5s
data: {products: 10}
database: {connections: 400, query_time: 200ms}
service: {instances: 4}
traffic:
  hot: {rate: 1000, keys: {ids: [1]}}
faults:
  - {at: 200ms, kind: expire, ids: [1]}
  - {at: 800ms, kind: expire, ids: [1]}
  - {at: 1400ms, kind: expire, ids: [1]}
  - {at: 2000ms, kind: expire, ids: [1]}
  - {at: 2600ms, kind: expire, ids: [1]}
  - {at: 3200ms, kind: expire, ids: [1]}
  - {at: 3800ms, kind: expire, ids: [1]}
  - {at: 4400ms, kind: expire, ids: [1]}
variants:
  none: {}
  singleflight: {mitigations: {singleflight: true}}
  mutex: {mitigations: {mutex: true}}
