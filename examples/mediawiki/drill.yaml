# Run it with ./drill.sh, which sets the service up.
name: mediawiki
description: MediaWiki loses the cache entries that it reads most.

target:
  url: "http://127.0.0.1:${PORT}/index.php?title=Page_{key}"
  command: [./serve.sh]
  ready: "http://127.0.0.1:${PORT}/resources/assets/poweredby_mediawiki_88x31.png"
  env: {REDIS_PORT: "18101", DB_PORT: "18102"} # the only change to the service: two addresses

proxies:
  redis: {listen: "127.0.0.1:18101"} # no upstream, so cachedrill starts the Redis
  database: {listen: "127.0.0.1:18102", upstream: "127.0.0.1:18103"}

settle: 12s # MediaWiki distrusts a new cache for 11 s
duration: 8s
timeout: 5s
phases: {calm: 0s, expiry: 3s}

traffic:
  readers: {rate: 8, keys: {zipf: 1.2, top: 10}}

faults:
  - {at: 3s, kind: expire, top: 40} # some 25 site-wide keys are hotter than any page

expect:
  - {metric: db_queries, above: 10, total: true, during: calm} # even a cached page asks the database
  - {metric: fills, above: 10, total: true, during: expiry}
  - {metric: availability, above: 99%}
