description: Hits, misses, expiries and writes, all well inside the run.
duration: 3s
data: {products: 2000}
database: {query_time: 1ms}
cache: {ttl: 700ms, preload: none}
traffic:
  shoppers: {from: 200ms, until: 2500ms, rate: 6k, keys: {zipf: 0.9}, writes: 2%}
  scraper: {from: 200ms, until: 2500ms, rate: 500, keys: {absent: random}}
