# Run it with ./drill.sh, which sets the service up.
name: django
description: Django's cache_page loses the best-seller's page, and every request rebuilds it.

target:
  url: "http://127.0.0.1:${PORT}/products/{key}"
  command: [./serve.sh]
  ready: "http://127.0.0.1:${PORT}/health"
  env: {REDIS_PORT: "18111", DB_PORT: "18112"} # the only change to the service: two addresses

proxies:
  redis: {listen: "127.0.0.1:18111"} # no upstream, so cachedrill starts the Redis
  database: {listen: "127.0.0.1:18112", upstream: "127.0.0.1:18113"}

settle: 4s
duration: 5s
timeout: 3s
phases: {calm: 0s, expiry: 2s}

traffic:
  best-seller: {rate: 100, arrivals: uniform, keys: {ids: [1]}}
  shoppers: {rate: 50, keys: {offset: 1, uniform: 20}}

faults:
  - {at: 2s, kind: expire, top: 2} # a page has two keys, both hashed

expect:
  - {metric: repeat_fills, above: 1, total: true, during: expiry} # the stampede
  - {metric: availability, above: 99%}
