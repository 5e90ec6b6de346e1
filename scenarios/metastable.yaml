name: metastable
description: One flush, and a service that was healthy stays down at the same load, because its answers come too late to refill the cache.
duration: 12s
interval: 250ms

data: {products: 5k}
database: {connections: 30, query_time: 20ms} # 1,500 queries/s
service: {workers: 2048, late_fill: false} # a request that has timed out fills nothing

phases: {calm: 0s, flushed: 2s, later: 8s}

traffic:
  shoppers: {rate: 12k, keys: {zipf: 0.5}}

faults:
  - {at: 2s, kind: flush}

variants:
  before:
    expect:
      - {metric: availability, above: 99.9%, during: calm}
      - {metric: availability, below: 70%, during: later}
      - {metric: recovery, fault: flush, above: 8s}
  retries: # clients that try again multiply the load on the database
    retries: {attempts: 2, after: 330ms}
    expect:
      - {metric: availability, above: 99.9%, during: calm}
      - {metric: availability, below: 70%, during: later}
      - {metric: db_demand, above: 12k, during: later} # more than the whole load
  budget: # a retry budget ends the multiplying, but the first attempts alone keep the service down
    retries: {attempts: 2, after: 330ms, backoff: 50ms, budget: 10%}
    expect:
      - {metric: availability, above: 99.9%, during: calm}
      - {metric: availability, below: 70%, during: later}
      - {metric: retries, below: 1400, during: later} # a tenth of the load, and what was saved up
      - {metric: retries_refused, above: 1000, during: later}
  after: # refuses what the database cannot take, so the rest is in time to fill the cache
    retries: {attempts: 2, after: 330ms}
    mitigations:
      db_limit: {rate: 1300}
    expect:
      - {metric: availability, above: 99.9%, during: later}
      - {metric: recovery, fault: flush, below: 6s}
