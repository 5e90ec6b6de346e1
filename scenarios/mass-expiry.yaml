name: mass-expiry
description: Products that were warmed in one batch with one TTL expire in the same instant (avalanche).
duration: 7s
interval: 100ms

data: {products: 100k}
cache:
  ttl: 1h
  batch: {top: 100k, expires: 2s} # warmed together, an hour before; Redis itself expires them

phases: {calm: 0s, expiry: 2s}

traffic:
  shoppers: {rate: 100k, keys: {zipf: 1.2}}

variants:
  before:
    expect:
      - {metric: db_demand, above: 3000, during: expiry}
      - {metric: p99, above: 300ms, during: expiry}
  after:
    mitigations:
      ttl_jitter: {spread: 20%} # spreads the batch over 12 minutes
    expect:
      - {metric: db_wanted, below: 1000, each: 1s}
      - {metric: availability, above: 99.99%}
      - {metric: p99, below: 15ms, during: expiry}
