name: scraping
description: A scraper asks for IDs that do not exist, so nothing is ever cached (penetration).
duration: 7s
interval: 250ms

phases: {calm: 0s, scraping: 2s}

traffic:
  shoppers: {rate: 60k, keys: {zipf: 1.2}}
  scraper: {from: 2s, rate: 40k, keys: {absent: random}} # well-formed, and never the same twice

variants:
  before:
    expect:
      - {metric: db_demand, above: 25k, during: scraping}
      - {metric: availability, below: 70%, during: scraping}
  after:
    mitigations:
      id_check: true
      null_cache: true
      bloom: true
    expect:
      - {metric: db_wanted, below: 1000, each: 1s}
      - {metric: availability, above: 99.99%}
      - {metric: p99, below: 15ms, traffic: shoppers}
