description: Writes, a scraper behind a leaky Bloom filter, and null markers.
duration: 4s
settle: 5s
data: {products: 20k, value_size: 4KB}
database: {connections: 80, query_time: 4ms}
cache: {ttl: 2500ms, preload: none}
traffic:
  shoppers: {rate: 9k, keys: {zipf: 1.25}, writes: 1%}
  scraper: {rate: 12k, keys: {absent: random}}
  dead-links: {rate: 6k, keys: {absent: 8000}}
mitigations: {bloom: {false_positive: 5%}, null_cache: {ttl: 2s}, mutex: {wait: 5ms}}
