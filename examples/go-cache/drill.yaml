# Run it with ./drill.sh, which sets the service up.
name: go-cache
description: go-redis/cache loses the best-seller's page, and rebuilds it once.

target:
  url: "http://127.0.0.1:${PORT}/products/{key}"
  command: [./serve.sh]
  ready: "http://127.0.0.1:${PORT}/health"
  env: {REDIS_PORT: "18121", DB_PORT: "18122"} # the only change to the service: two addresses

proxies:
  redis: {listen: "127.0.0.1:18121"} # no upstream, so cachedrill starts the Redis
  database: {listen: "127.0.0.1:18122", upstream: "127.0.0.1:18123"}

settle: 4s
duration: 5s
timeout: 3s
phases: {calm: 0s, expiry: 2s}

traffic:
  best-seller: {rate: 100, arrivals: uniform, keys: {ids: [1]}}
  shoppers: {rate: 50, keys: {offset: 1, uniform: 20}}

faults:
  - {at: 2s, kind: expire, top: 1}

expect:
  - {metric: db_queries, below: 2, total: true, during: expiry} # no stampede
  - {metric: availability, above: 99%}
