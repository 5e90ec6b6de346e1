name: failover
description: One Redis process is killed for five seconds. What do an append-only file, Sentinel, Cluster and its replicas each buy?
duration: 13s
interval: 250ms

data: {products: 50k}
database: {connections: 20, query_time: 10ms} # 2,000 queries/s
service: {workers: 512}

phases: {calm: 0s, dead: 1s, promoted: 5500ms, restarted: 6s, later: 9s}

traffic:
  shoppers: {rate: 20k, keys: {zipf: 0.9}}

faults:
  - {at: 1s, for: 5s, kind: redis_kill} # the primary, or the first shard

variants:
  single: # comes back empty, so the outage outlives the fault
    redis: {topology: single}
    expect:
      - {metric: redis_hit_ratio, below: 5%, during: promoted}
      - {metric: redis_hit_ratio, below: 80%, during: later}
  aof: # as dead meanwhile, but comes back warm
    redis: {topology: aof}
    expect:
      - {metric: availability, below: 50%, during: dead}
      - {metric: redis_hit_ratio, below: 5%, during: promoted}
      - {metric: redis_hit_ratio, above: 99%, during: later}
      - {metric: recovery, fault: redis_kill, below: 1s}
  sentinel: # the replica takes over before the primary is back
    redis: {topology: sentinel}
    expect:
      - {metric: redis_hit_ratio, above: 99%, during: promoted}
      - {metric: redis_hit_ratio, above: 99%, during: later}
  cluster: # loses a third of the keys, not all
    redis: {topology: cluster}
    expect:
      - {metric: redis_hit_ratio, above: 50%, below: 80%, during: dead}
      - {metric: availability, below: 90%, during: dead} # a third of the load is over three times the database
      - {metric: redis_hit_ratio, above: 80%, during: later}
      - {metric: availability, above: 80%, during: later} # the shard came back empty, and is still filling
  cluster-replicas: # loses a third of the keys only until that shard's replica takes over
    redis: {topology: cluster, replicas: true}
    expect:
      - {metric: redis_hit_ratio, above: 99%, during: promoted}
      - {metric: redis_hit_ratio, above: 99%, during: later}
