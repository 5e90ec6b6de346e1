name: redis-kill
description: Redis is cut off through toxiproxy, and later killed, to come back empty (outage).
duration: 14s
interval: 100ms

data: {products: 500k}

phases: {calm: 0s, cut-off: 2s, back: 5s, killed: 7s, empty: 10s}

traffic:
  shoppers: {rate: 100k, keys: {zipf: 1.2}}

faults:
  - {at: 2s, for: 3s, kind: redis_down}
  - {at: 7s, for: 3s, kind: redis_kill}

variants:
  before:
    expect:
      - {metric: db_demand, above: 50k, during: cut-off}
      - {metric: availability, below: 50%, during: cut-off}
      - {metric: availability, below: 50%, during: killed}
  after:
    mitigations:
      breaker: true
      db_limit: {rate: 800}
      fallback: {snapshot: 20%}
    expect:
      - {metric: db_demand, below: 1000, each: 1s}
      - {metric: ok, above: 96%, each: 1s} # the snapshot holds 97% of the reads; the rest get a placeholder
      - {metric: failed, below: 1, total: true}
      - {metric: timed_out, below: 1, total: true}
      - {metric: redis_recovery, fault: redis_down, below: 250ms}
      - {metric: redis_recovery, fault: redis_kill, below: 250ms}
