# validate.sh runs this. It builds ./shop as SHOP, and starts the Redis at REDIS.
name: trial
description: One service six times over, to try the regression gate on known changes.
duration: 1s
settle: 100ms
interval: 250ms

target:
  url: "http://127.0.0.1:${PORT}/products/{key}"
  command: ["${SHOP}", -listen, "127.0.0.1:${PORT}", -redis, "${REDIS}"]
  redis_key: "product:{key}"
  metrics:
    redis: "${REDIS}"
    prometheus: "http://127.0.0.1:${PORT}/metrics"
    series: {db_demand: shop_queries_total}

traffic:
  products: {rate: 800, keys: {zipf: 1.2, top: 1000}}
  prices: {rate: 792, keys: {uniform: 1000}, request: {url: "http://127.0.0.1:${PORT}/prices/{key}"}}
  cart: {rate: 8, keys: {uniform: 1000}, request: {url: "http://127.0.0.1:${PORT}/cart/{key}"}} # 0.5% of the traffic

faults:
  - {at: 250ms, kind: expire, ids: [1]}
  - {at: 750ms, kind: expire, ids: [1]}

variants:
  base: {target: {env: {BUILD: sound}}}
  same: {target: {env: {BUILD: sound}}}
  no-singleflight: {target: {env: {BUILD: no-singleflight}}}
  many-gets: {target: {env: {BUILD: many-gets}}}
  slow-cart: {target: {env: {BUILD: slow-cart}}}
  lost-route: {target: {env: {BUILD: lost-route}}}
