package target

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/record"
)

func startCluster(t *testing.T) (nodes []realRedis) {
	ctx := t.Context()
	var firstBus string
	for i := range 3 {
		bus := freePort(t)
		node := startRedis(t, freePort(t), "save \"\"\ncluster-enabled yes\ncluster-require-full-coverage no\ncluster-port "+bus)
		must(t, node.ClusterAddSlotsRange(ctx, i*clusterSlots/3, (i+1)*clusterSlots/3-1).Err())
		must(t, node.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		if nodes = append(nodes, node); i == 0 {
			firstBus = bus
		} else {
			must(t, node.Do(ctx, "cluster", "meet", "127.0.0.1", nodes[0].port, firstBus).Err())
		}
	}
	for _, node := range nodes {
		eventually(t, "the Cluster is whole", func() bool {
			info := node.ClusterInfo(ctx).Val()
			return strings.Contains(info, "cluster_state:ok") && strings.Contains(info, "cluster_slots_ok:16384")
		})
	}
	return nodes
}

func TestCluster(t *testing.T) {
	t.Parallel()
	nodes, ctx := startCluster(t), t.Context()
	start := func(prefix, mitigations string) *rig {
		c := configOf(t, `mitigations: `+mitigations)
		c.Backends = Backends{KeyPrefix: prefix, Redis: &redis.UniversalOptions{Addrs: []string{nodes[0].addr}, IsClusterMode: true}}
		return startRig(t, c)
	}

	r := start("split", `{hot_key_split: {top: 5, copies: 3}, mutex: true, bloom: {shared: true}, invalidation: {strategy: lease}, big_values: {above: 200B, mode: split}}`)
	for id := range r.top(5) {
		r.mustWrite(0, id)
		r.herd(20, id, 2).Wait()
		for i, key := range r.cache().keys(id) {
			if n, err := nodes[i].Exists(ctx, key).Result(); n != 1 {
				t.Errorf("shard %d does not hold %s: %v", i, key, err)
			}
		}
	}
	must(t, r.Expire(ctx, []ID{1, 50, 51}))
	r.want(0, 50, 1)
	r.want(0, absent, 0)
	r.wantCounts(counts{record.DBDemand: 6, record.RedisErrors: 0, record.BloomRefusals: 1})

	r = start("plain", `{breaker: {failures: 1, redis_cooldown: 10m}}`)
	onLast := int64(len(nodes[2].Keys(ctx, "plain:*").Val()))
	nodes[2].kill()
	for id := range r.top(100) {
		r.want(0, id, 1)
	}
	r.wantCounts(counts{record.RedisHits: 100 - onLast, record.RedisErrors: onLast, record.RedisSkipped: onLast - 1})
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	primary := startRedis(t, freePort(t), "save \"\"\nrepl-diskless-sync-delay 0")
	replica := startRedis(t, freePort(t), "save \"\"\nreplicaof 127.0.0.1 "+primary.port)
	eventually(t, "the replica follows", func() bool { return strings.Contains(replica.Info(ctx).Val(), "master_link_status:up") })
	sentinel := startRedis(t, freePort(t), "sentinel monitor shop 127.0.0.1 "+primary.port+" 1\nsentinel down-after-milliseconds shop 200\nsentinel failover-timeout shop 2000", "--sentinel")

	c := configOf(t, `{}`)
	c.Backends.Redis = &redis.UniversalOptions{Addrs: []string{sentinel.addr}, MasterName: "shop"}
	r := startRig(t, c)
	r.herd(50, 1, 1).Wait()
	r.wantCounts(counts{record.RedisHits: 50})
	eventually(t, "the replica has the keys and Sentinel knows it", func() bool {
		known, _ := sentinel.Do(ctx, "sentinel", "replicas", "shop").Slice()
		return replica.DBSize(ctx).Val() == 100 && len(known) == 1
	})
	primary.kill()
	eventually(t, "the replica is in use", func() bool { r.want(0, 1, 1); return r.count(record.RedisHits) > 50 })
}
