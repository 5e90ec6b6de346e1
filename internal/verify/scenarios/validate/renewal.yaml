description: Three reads a second for each key, and a TTL of half a second.
duration: 3s
settle: 2s
data: {products: 3000}
database: {query_time: 0s}
cache: {ttl: 500ms, preload: none}
traffic:
  readers: {rate: 9k, keys: {uniform: 3000}}
