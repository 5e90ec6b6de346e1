name: known
description: A service whose capacity is known by construction. One request in ten reaches a database of 1,000 queries/s, so it holds 10,000 requests/s.
duration: 4s
timeout: 500ms

data: {products: 20k}
database: {connections: 20, query_time: 20ms} # 1,000 queries/s
service: {late_fill: false} # an answer that comes too late fills no cache

traffic:
  shoppers: {rate: 1350, keys: {zipf: 0.9}} # always cached
  dead-links: {rate: 150, keys: {absent: random}} # never cached

expect:
  - {metric: p99, below: 100ms}
