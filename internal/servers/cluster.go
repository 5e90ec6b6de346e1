package servers

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// In the Cluster topology this many primaries come first, and any replicas follow.
const shardCount = 3

// startCluster starts the shards, gives each an equal range of slots, and waits until all agree.
func (b *builder) startCluster(ctx context.Context) error {
	b.meter.SkipReplication = b.settings.Replicas
	for range shardCount {
		if err := b.startClusterNode(ctx); err != nil {
			return err
		}
	}
	if b.settings.Replicas {
		if err := b.startReplicas(ctx); err != nil {
			return err
		}
	}
	if err := b.awaitFormation(ctx, b.clusterFormed); err != nil {
		return fmt.Errorf("forming the cluster: %w", err)
	}
	var addrs []string
	for _, port := range b.ports {
		addrs = append(addrs, loopback(port))
	}
	b.url = "redis://" + addrs[0] + "?addr=" + strings.Join(addrs[1:], "&addr=")
	return nil
}

// startClusterNode starts the next node, with slots if it is one of the shards, and introduces it to the others.
func (b *builder) startClusterNode(ctx context.Context) error {
	i := len(b.nodes)
	config := []string{
		"cluster-enabled yes", fmt.Sprint("cluster-node-timeout ", b.settings.DownAfter.Milliseconds()),
		"cluster-require-full-coverage no", // so the loss of a shard loses only its keys
	}
	if err := b.startDataNode(ctx, append(config, disklessReplication...)...); err != nil {
		return err
	}
	pipe := b.clients[i].Pipeline()
	pipe.Do(ctx, "cluster", "set-config-epoch", i+1)
	if i < shardCount {
		pipe.ClusterAddSlotsRange(ctx, i*spec.ClusterSlots/shardCount, (i+1)*spec.ClusterSlots/shardCount-1)
	}
	_, err := pipe.Exec(ctx)
	if err == nil {
		err = b.meet(ctx, i, b.ports[:i])
	}
	if err != nil {
		return fmt.Errorf("forming the cluster: %w", err)
	}
	return nil
}

// meet has a node greet the other nodes at some ports.
func (b *builder) meet(ctx context.Context, node int, ports []int) error {
	for _, port := range ports {
		if port == b.ports[node] {
			continue
		}
		if err := b.clients[node].ClusterMeet(ctx, "127.0.0.1", strconv.Itoa(port)).Err(); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) clusterFormed(ctx context.Context) error {
	for i, n := range b.nodes {
		text, err := b.clients[i].ClusterInfo(ctx).Result()
		if err != nil {
			return err
		}
		info := resp.ParseInfo(text)
		if info["cluster_state"] != "ok" || info.Number("cluster_slots_ok") != spec.ClusterSlots {
			return fmt.Errorf("%s is in state %q with %s slots", n.Name, info["cluster_state"], info["cluster_slots_ok"])
		}
	}
	return nil
}
