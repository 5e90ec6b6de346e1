# The scenario that cachedrill.yml runs. Commands start in this file's folder,
# which there is the pull request's checkout, beside that of the base branch.
name: pull-request
duration: 20s
settle: 10s

target:
  url: "http://127.0.0.1:8080/products/{key}"
  ready: "http://127.0.0.1:8080/health"
  reset: [redis-cli, flushall]
  redis_key: "product:{key}"
  metrics: {redis: "127.0.0.1:6379"}

traffic:
  shoppers: {rate: 1000, keys: {zipf: 1.2, top: 10k}}

faults:
  - {at: 10s, kind: expire, top: 100}

variants:
  base: {target: {command: [../base/bin/shop]}}
  new: {target: {command: [./bin/shop]}}
