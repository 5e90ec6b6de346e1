name: churn
description: A short TTL, so that keys expire and are reloaded all the time.
duration: 5s
settle: 5s
interval: 100ms
database: {connections: 400, query_time: 10ms}
cache: {ttl: 1500ms, preload: none}
mitigations: {ttl_jitter: {spread: 100%}}
traffic:
  shoppers: {rate: 30k, keys: {zipf: 1.2}}
