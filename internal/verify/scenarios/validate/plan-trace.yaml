description: A trace that is not Zipf, from cold. The estimate sees only its first quarter.
duration: 8s
phases: {cold: 0s, filling: 1s, steady: 5s}
data: {products: 50k}
database: {connections: 60, query_time: 3ms}
cache: {ttl: 2s, preload: none}
traffic:
  trace: {rate: 8k, keys: {trace: keys.txt}}
