name: slow-database
description: The database slows down under an ordinary day's load.
duration: 8s
interval: 100ms
service: {workers: 256}
traffic:
  shoppers: {rate: 49.5k, keys: {zipf: 1.2}}
  dead-links: {rate: 500, keys: {absent: random}}
faults:
  - {at: 2s, for: 4s, kind: db_latency, latency: 500ms}
