name: slow-database
description: A database that is 300 ms slower holds every worker, so reads that never needed it wait too. A rate limit and a breaker do not prevent that; a concurrency limit does.
duration: 10s
interval: 250ms

data: {products: 200k}
cache: {preload: 1k}
database: {connections: 50, query_time: 10ms} # 5,000 queries/s, and 160/s while it is slow
service: {workers: 128}

phases: {calm: 0s, slow: 2s, later: 7s}

traffic:
  cached: {rate: 4k, keys: {zipf: 1.2, top: 1k}} # always in Redis
  uncached: {rate: 500, keys: {uniform: 200k}} # hardly ever

faults:
  - {at: 2s, for: 5s, kind: db_latency, latency: 300ms}

expect:
  - {metric: availability, above: 99%, during: calm}

variants:
  before: # cached reads are answered, but only after a wait in the queue of nearly the timeout
    expect:
      - {metric: availability, below: 50%, traffic: [uncached], during: slow}
      - {metric: p50, above: 300ms, traffic: [cached], during: slow}
  rate-limit: # 500 reads a second are under the limit, and the breaker opens only once the workers are taken
    mitigations: {db_limit: {rate: 800}, breaker: true, fallback: true}
    expect:
      - {metric: queue_length, above: 500, during: slow}
      - {metric: p90, above: 100ms, traffic: [cached], during: slow}
  after: # the database is as slow as before, so most uncached reads get a placeholder
    mitigations:
      db_limit: {rate: 800}
      breaker: true
      fallback: true
      db_concurrency: {queries: 50}
      drop_abandoned: true
    expect:
      - {metric: availability, above: 99.9%, traffic: [cached], during: slow}
      - {metric: p99, below: 50ms, traffic: [cached], during: slow}
      - {metric: availability, above: 25%, traffic: [uncached], during: slow} # the database can run 160 of 500
      - {metric: timed_out, below: 5, during: slow}
      - {metric: availability, above: 99%, during: later}
