name: calm
description: An ordinary day, with 1% dead links.
duration: 6s
interval: 100ms
traffic:
  shoppers: {rate: 49.5k, keys: {zipf: 1.2}}
  dead-links: {rate: 500, keys: {absent: random}}
