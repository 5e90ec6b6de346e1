name: big-value
description: Pages of 100 KB fill the link to Redis, and every request waits behind them.
duration: 5s
interval: 250ms

data: {products: 1k, value_size: 100KB}
database: {connections: 2, query_time: 20ms} # no substitute for the cache
service:
  workers: 256
  redis: {pipelining: false, pool_size: 8, timeout: 2s}

phases: {fast-link: 0s, slow-link: 1s}

traffic:
  shoppers: {rate: 800, keys: {zipf: 1.2}}

faults:
  - {at: 1s, kind: redis_bandwidth, per_second: 5MB} # for each connection: 40 MB/s in all

variants:
  before:
    expect:
      - {metric: availability, above: 99%, during: fast-link}
      - {metric: availability, below: 60%, during: slow-link}
  after:
    mitigations:
      big_values: {mode: compress}
    expect:
      - {metric: availability, above: 99.9%}
      - {metric: p99, below: 100ms, during: slow-link}
