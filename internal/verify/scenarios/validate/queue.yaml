description: One connection, busy 80% of the time.
duration: 20s
data: {products: 10}
database: {connections: 1, query_time: 10ms}
traffic:
  misses: {rate: 80, keys: {absent: random}}
