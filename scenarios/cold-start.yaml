name: cold-start
description: A service starts on an empty cache, idle until traffic is switched to it three seconds later.
duration: 8s
interval: 250ms

data: {products: 20k}
cache: {preload: none}

phases: {starting: 0s, switched: 3s, later: 5s}

traffic:
  shoppers: {from: 3s, rate: 60k, keys: {zipf: 1.0}}

variants:
  before:
    expect:
      - {metric: redis_hit_ratio, below: 85%, during: switched}
      - {metric: p99, above: 500ms, during: switched}
  after:
    mitigations:
      warmup: {top: 12k, concurrency: 45}
    expect:
      - {metric: redis_hit_ratio, above: 94%, during: switched}
      - {metric: availability, above: 99.99%}
      - {metric: p99, below: 50ms, during: switched}
