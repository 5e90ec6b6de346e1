# make regress runs this. Each run starts one build's reference service, set up
# by this same file, and one generator drives both.
name: regress
description: Two builds of the reference service, under a scraper and an expiring best-seller.
duration: 4s
settle: 500ms
interval: 250ms

data: {products: 10k}
cache: {preload: 8000}
mitigations: {bloom: true, local_cache: {size: 1000}, singleflight: true}

traffic:
  shoppers: {rate: 6k, keys: {zipf: 0.9}}
  scraper: {rate: 2k, keys: {absent: random}}

faults:
  - {at: 2s, kind: expire, top: 100}

target:
  url: "http://127.0.0.1:${PORT}/products/{key}"
  ready: "http://127.0.0.1:${PORT}/health"
  reference: true

variants:
  base:
    target: {command: ["${BASE}", serve, regress.yaml, --variant, base, --db, embedded, --listen, "${PORT}"]}
  new:
    target: {command: ["${NEW}", serve, regress.yaml, --variant, new, --db, embedded, --listen, "${PORT}"]}
