name: consistency
description: Which invalidation strategy survives a read that races a write, and which a delete that is lost?
duration: 9s
interval: 250ms

data: {products: 2k}
database: {connections: 200, query_time: 20ms}

phases: {race: 0s, cut-off: 2750ms, lost-deletes: 5250ms, rewriting: 6s, rewritten: 8s}

traffic:
  readers: {rate: 6k, keys: {uniform: 1k}}
  writers: {until: 3500ms, rate: 1500, keys: {uniform: 1k}, writes: 100%}
  rewriters: {from: 6s, until: 8s, rate: 2k, keys: {uniform: 1k}, writes: 100%}
  inserts: {until: 3s, rate: 100, keys: {absent: 500}, writes: 100%}
  new-readers: {rate: 500, keys: {absent: 500}} # must never get a 404 for an inserted product

faults:
  - {at: 3s, for: 1500ms, kind: redis_down} # the deletes of its writes are lost

mitigations: {null_cache: true}

variants:
  update-first: # the known-bad order: once Redis is behind, further writes never correct it
    mitigations: {invalidation: {strategy: update_first}}
    expect:
      - {metric: stale, above: 10%, traffic: readers, during: lost-deletes}
      - {metric: stale, above: 20%, traffic: readers, during: rewritten}
  delete: # loses the race and the deletes, but the next write corrects both
    mitigations: {invalidation: {strategy: delete}}
    expect:
      - {metric: stale, above: 0.1%, traffic: readers, during: race}
      - {metric: stale, above: 10%, traffic: readers, during: lost-deletes}
      - {metric: stale, below: 10%, traffic: readers, during: rewritten}
  double-delete: # the race's damage ends with the second delete
    mitigations: {invalidation: {strategy: double_delete, delay: 300ms}}
    expect:
      - {metric: stale_max, below: 400ms, traffic: readers, during: race}
      - {metric: stale, above: 10%, traffic: readers, during: lost-deletes}
  retry: # repairs lost deletes, not the race
    mitigations: {invalidation: {strategy: retry}}
    expect:
      - {metric: stale, above: 0.1%, traffic: readers, during: race}
      - {metric: stale, below: 5%, traffic: readers, during: lost-deletes}
  lease: # closes the race, not lost deletes
    mitigations: {invalidation: {strategy: lease}}
    expect:
      - {metric: stale, below: 1, total: true, during: race}
      - {metric: stale, above: 10%, traffic: readers, during: lost-deletes}
  lease-retry: # closes both
    mitigations: {invalidation: {strategy: lease_retry}}
    expect:
      - {metric: stale, below: 1, total: true, during: race}
      - {metric: stale, below: 1, total: true, during: rewritten}
      - {metric: stale, below: 1%, traffic: readers, during: lost-deletes}
