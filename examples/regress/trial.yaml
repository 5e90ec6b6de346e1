name: trial
description: One service four times over, to test the regression gate on changes of known size.
duration: 1s
settle: 100ms
interval: 100ms

data: {products: 10k}
database: {query_time: 10ms}
cache: {preload: 9000}

traffic:
  shoppers: {rate: 3k, keys: {uniform: 10k}}

variants:
  base: {}
  same: {}
  demand:
    cache: {preload: 8800} # 1,200 products are not cached, in place of 1,000
  slower:
    database: {query_time: 20ms} # over 1% of requests miss, so a query sets the p99
