package servers

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// startCluster starts the shards, gives each an equal range of slots, and waits until all agree.
func (b *builder) startCluster(ctx context.Context) error {
	var addrs []string
	for i, port := range b.ports {
		// Without full coverage, the loss of a shard loses only its keys.
		err := b.startDataNode(ctx, "cluster-enabled yes", "cluster-require-full-coverage no",
			fmt.Sprint("cluster-node-timeout ", b.settings.DownAfter.Milliseconds()))
		if err != nil {
			return err
		}
		pipe := b.clients[i].Pipeline()
		pipe.ClusterAddSlotsRange(ctx, i*spec.ClusterSlots/len(b.ports), (i+1)*spec.ClusterSlots/len(b.ports)-1)
		pipe.Do(ctx, "cluster", "set-config-epoch", i+1)
		for _, earlier := range b.ports[:i] {
			pipe.ClusterMeet(ctx, "127.0.0.1", strconv.Itoa(earlier))
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return fmt.Errorf("forming the cluster: %w", err)
		}
		addrs = append(addrs, loopback(port))
	}
	if err := lifecycle.Retry(ctx, formationTimeout, b.clusterFormed); err != nil {
		return fmt.Errorf("forming the cluster: %w", err)
	}
	b.url = "redis://" + addrs[0] + "?addr=" + strings.Join(addrs[1:], "&addr=")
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
