name: overload
description: The same mix of requests, at more than the database can take.
duration: 7s
interval: 100ms
database: {connections: 40, query_time: 100ms}
service: {workers: 256}
traffic:
  shoppers: {rate: [{at: 2s, rate: 19.8k}, {at: 2s, rate: 79.2k}], keys: {zipf: 1.2}}
  dead-links: {rate: [{at: 2s, rate: 200}, {at: 2s, rate: 800}], keys: {absent: random}}
