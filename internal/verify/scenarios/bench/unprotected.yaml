name: unprotected
description: Half a million requests/s, every one through toxiproxy to Redis.
duration: 8s
settle: 2s

traffic:
  shoppers: {rate: 500k, keys: {zipf: 1.2}}

expect:
  - {metric: redis_hits, above: 495k}
  - {metric: availability, above: 99.99%}
  - {metric: p99, below: 100ms} # no backlog builds up
