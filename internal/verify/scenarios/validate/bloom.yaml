description: Absent IDs against a full filter, beside reads of real products.
duration: 2s
data: {products: 20k, value_size: 64B}
database: {query_time: 1ms}
traffic:
  scraper: {rate: 400k, keys: {absent: random}}
  shoppers: {rate: 20k, keys: {uniform: 20k}}
variants:
  one-in-100: {mitigations: {bloom: {false_positive: 1%}}}
  one-in-1000: {mitigations: {bloom: {false_positive: 0.1%}}}
  one-in-10000: {mitigations: {bloom: {false_positive: 0.01%}}}
