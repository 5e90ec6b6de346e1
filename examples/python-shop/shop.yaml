# Run it with ./drill.sh, which starts the servers and sets the variables.
name: python-shop
description: A Python shop loses its best-seller's cache entry, and then Redis.
duration: 9s
settle: 1s
interval: 250ms

target:
  url: "http://127.0.0.1:18080/products/{key}"
  headers: {Authorization: "Bearer ${SHOP_TOKEN}"}
  command: ["${PYTHON}", shop.py]
  env:
    PORT: "18080"
    REDIS_URL: "redis://:${REDIS_PASSWORD}@127.0.0.1:18380" # the proxy, not the server
    DB_PORT: "18307"
  ready: "http://127.0.0.1:18080/health"
  reset: [./reset.sh]
  redis_key: "product:{key}"
  outcomes:
    - {status: 200, body_lacks: '"sku": "{key}"', is: wrong}
    - {status: 404, is: wrong} # every key that we ask for exists
  metrics:
    redis: "redis://:${REDIS_PASSWORD}@127.0.0.1:18379"
    database: "mysql://app:${DB_PASSWORD}@127.0.0.1:18306"
    prometheus: "http://127.0.0.1:18080/metrics"
    series: {db_demand: shop_db_requests_total}

proxies:
  redis: {listen: "127.0.0.1:18380", upstream: "127.0.0.1:18379"}
  database: {listen: "127.0.0.1:18307", upstream: "127.0.0.1:18306"}

phases: {calm: 0s, expiry: 1s, outage: 5s}

traffic:
  shoppers: {rate: 200, keys: {zipf: 1.2, file: skus.txt}}
  best-seller: {rate: 200, keys: {ids: [SKU-0001]}}

faults:
  - {at: 2s, kind: expire, top: 1}
  - {at: 5.5s, for: 1.5s, kind: redis_down}

abort: [{metric: availability, below: 50%, for: 5s}]

variants:
  stampede:
    expect:
      - {metric: db_demand, above: 20, total: true, during: expiry}
      - {metric: db_demand, above: 400, total: true, during: outage}
  fixed:
    target: {env: {FIXED: "1"}}
    expect:
      - {metric: db_demand, below: 2, total: true}
      - {metric: failed, below: 1, total: true}
      - {metric: availability, above: 99.9%}
