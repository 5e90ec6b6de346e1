name: reference
description: An ordinary day of the reference service, which is drilled with its own counters and from the wire.
duration: 8s
settle: 2s
interval: 250ms
data: {products: 100k}
database: {connections: 100, query_time: 200ms}
cache: {preload: 1k}
traffic:
  shoppers: {rate: 1000, keys: {zipf: 0.6, offset: 1, top: 400}}
  long-tail: {rate: 20, keys: {offset: 1000, uniform: 99k}}
  dead-links: {rate: 10, keys: {absent: random}}
