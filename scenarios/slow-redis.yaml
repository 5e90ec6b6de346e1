name: slow-redis
description: A dead Redis fails at once and the database takes over; a slow one holds every worker and takes the service down.
duration: 13s
interval: 250ms

database: {connections: 100, query_time: 10ms} # enough for the whole load
service:
  workers: 256
  redis: {timeout: 3s} # a usual client default

phases: {calm: 0s, dead: 1s, back: 3s, slow: 5s, later: 11s}

traffic:
  shoppers: {rate: 5k, keys: {zipf: 1.2}}

faults:
  - {at: 1s, for: 2s, kind: redis_down}
  - {at: 5s, for: 6s, kind: redis_latency, latency: 500ms, jitter: 100ms}

variants:
  before:
    expect:
      - {metric: availability, above: 99%, during: dead}
      - {metric: availability, below: 50%, during: slow}
  after: # treats slow as dead
    mitigations:
      breaker: {redis_slow: 50ms, redis_cooldown: 500ms}
    expect:
      - {metric: availability, above: 99%, during: dead}
      - {metric: availability, above: 99%, during: slow}
