name: lost-messages
description: How long is a local copy stale when instances miss each other's invalidations, and is a new product ever a 404?
duration: 8s
interval: 250ms
timeout: 3s # an insert waits for a poll while messages are lost

data: {products: 2k}
database: {connections: 20, query_time: 5ms}
service: {instances: 3, workers: 512, redis: {timeout: 2s}} # so that a busy machine loses no delete

phases: {heard: 0s, lost: 2s, catching-up: 5s, caught-up: 7s}

traffic:
  readers: {rate: 6k, keys: {uniform: 200}}
  writers: {until: 5s, rate: 100, keys: {uniform: 200}, writes: 100%}
  inserts: {until: 5s, rate: 60, keys: {absent: 500}, writes: 100%}
  new-readers: {rate: 2k, keys: {absent: 500}} # a 404 for an inserted product is a wrong answer, and fails the run

faults:
  - {at: 2s, for: 6s, kind: message_loss}

mitigations:
  local_cache: true
  bloom: true
  null_cache: true
  invalidation: {strategy: lease} # so that Redis is never what is stale

expect:
  - {metric: changes_missed, above: 100, during: lost}
  - {metric: stale, below: 1, total: true, during: caught-up} # by the change log alone

variants:
  slow-poll:
    service: {changes: {poll: 1s}}
    expect:
      - {metric: stale, above: 5%, traffic: readers, during: lost}
      - {metric: stale_max, below: 1300ms, traffic: readers, during: lost}
  default:
    expect:
      - {metric: stale_max, below: 50ms, traffic: readers, during: heard}
      - {metric: stale, above: 1%, traffic: readers, during: lost}
      - {metric: stale_max, below: 500ms, traffic: readers, during: lost}
