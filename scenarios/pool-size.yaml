name: pool-size
description: Requests queue for a small client pool while Redis, a few milliseconds away, sits idle.
duration: 6s
interval: 250ms

service:
  workers: 512
  redis: {pipelining: false, timeout: 2s}

phases: {quiet: 0s, busy: 2s}

traffic:
  shoppers:
    rate: [{at: 2s, rate: 1k}, {at: 2s, rate: 8k}]
    keys: {zipf: 1.2}

faults:
  - {at: 0s, kind: redis_latency, latency: 5ms} # another zone: 200 commands/s a connection

variants:
  before:
    service: {redis: {pool_size: 10}}
    expect:
      - {metric: availability, above: 99%, during: quiet}
      - {metric: availability, below: 50%, during: busy}
      - {metric: redis_commands, below: 2500, during: busy} # Redis is not the limit
  after:
    service: {redis: {pool_size: 100}}
    expect:
      - {metric: availability, above: 99.99%}
      - {metric: p99, below: 50ms, during: busy}
