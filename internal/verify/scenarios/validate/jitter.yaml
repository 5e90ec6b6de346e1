description: A batch with a TTL of 30 minutes falls due. Every key is read often, so Redis notices each expiry.
duration: 5s
phases: {before: 0s, due: 1s}
data: {products: 6000}
database: {connections: 100, query_time: 1ms}
cache: {ttl: 30m, batch: {top: 6000, expires: 1s}}
traffic:
  readers: {rate: 60k, keys: {uniform: 6000}}
variants:
  none: {}
  5s: {mitigations: {ttl_jitter: {spread: 0.277778%}}}
  180s: {mitigations: {ttl_jitter: {spread: 10%}}}
