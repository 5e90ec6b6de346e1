name: database-cpu
description: A scraper takes all of a real database's CPU, and more connections do not save the service.
duration: 8s
interval: 500ms

data: {products: 20k}
database: {cpu: 0.2, connections: 16} # no model: each read is a query of six tables, on a fifth of a core
cache: {preload: 19k} # the least popular are not cached yet, so the database always has some real work

phases: {calm: 0s, onset: 1s, peak: 3s}

traffic:
  shoppers: {rate: 8k, keys: {zipf: 1.2}}
  scraper: {from: 1s, rate: 8k, keys: {absent: random}}

# How many queries the database runs depends on the machine, so no limit is set on that.
# Compare "DB run/s" in peak: the first three variants use the same CPU, and under a cgroup
# or Docker's limit they run fewer queries the more connections they have. Signals hide much of that.
variants:
  before:
    expect: &saturated
      - {metric: availability, above: 99%, during: calm}
      - {metric: db_cpu, above: 90%, during: peak}
      - {metric: availability, below: 90%, during: peak}
  pool-256:
    database: {connections: 256}
    expect: *saturated
  pool-1024:
    database: {connections: 1024}
    expect: *saturated
  after:
    mitigations: {id_check: true, null_cache: true, bloom: true}
    expect:
      - {metric: db_cpu, below: 15%, during: peak}
      - {metric: availability, above: 99.9%}
