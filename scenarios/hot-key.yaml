name: hot-key
description: The best-seller's key expires, and every request for it rebuilds it (breakdown). Four remedies, side by side.
duration: 6s
interval: 100ms

database: {connections: 50, query_time: 200ms} # a page that is costly to build
service: {instances: 4, workers: 512}
cache:
  batch: {top: 1, expires: 3500ms} # Redis itself expires it

phases: {calm: 0s, expiry: 3s, later: 5s}

traffic:
  shoppers: {rate: 40k, keys: {zipf: 1.2}}
  best-seller: {rate: 60k, keys: {ids: [1]}}

variants:
  before:
    expect:
      - {metric: db_demand, above: 500, during: expiry} # every worker of every instance
      - {metric: p99, above: 150ms, traffic: shoppers, during: expiry}
  after:
    mitigations: {singleflight: true}
    expect:
      - {metric: db_wanted, above: 3, below: 5, total: true} # one for each instance
      - {metric: availability, above: 99.99%}
  mutex:
    mitigations: {mutex: true}
    expect:
      - {metric: db_wanted, above: 0, below: 2, total: true} # one in all
      - {metric: availability, above: 99.99%}
  logical-expiry:
    mitigations: {logical_expiry: true}
    expect:
      - {metric: db_wanted, above: 0, below: 2, total: true}
      - {metric: redis_misses, below: 1, total: true} # so nobody waits
      - {metric: p99, below: 50ms, during: expiry}
  early-refresh:
    mitigations: {early_refresh: true}
    expect:
      - {metric: db_wanted, above: 0, below: 13, total: true}
      - {metric: redis_misses, below: 1, total: true}
      - {metric: p99, below: 50ms, during: expiry}
