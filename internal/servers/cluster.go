package servers

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

const hashSlots = 16384

func (b *builder) startCluster(ctx context.Context) error {
	var addrs []string
	for i, port := range b.ports {
		// Without full coverage, the loss of a shard loses only its keys.
		err := b.startData(ctx, "cluster-enabled yes", "cluster-require-full-coverage no",
			fmt.Sprint("cluster-node-timeout ", b.settings.DownAfter.Milliseconds()))
		if err != nil {
			return err
		}
		pipe := b.nodes[i].Client.Pipeline()
		pipe.ClusterAddSlotsRange(ctx, i*hashSlots/len(b.ports), (i+1)*hashSlots/len(b.ports)-1)
		pipe.Do(ctx, "cluster", "set-config-epoch", i+1)
		for _, earlier := range b.ports[:i] {
			pipe.ClusterMeet(ctx, "127.0.0.1", strconv.Itoa(earlier))
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return fmt.Errorf("forming the cluster: %w", err)
		}
		addrs = append(addrs, loopback(port))
	}
	if err := await(ctx, formLimit, b.clusterFormed); err != nil {
		return fmt.Errorf("forming the cluster: %w", err)
	}
	b.url = "redis://" + addrs[0] + "?addr=" + strings.Join(addrs[1:], "&addr=")
	return nil
}

func (b *builder) clusterFormed(ctx context.Context) error {
	for _, n := range b.nodes {
		text, err := n.Client.ClusterInfo(ctx).Result()
		if err != nil {
			return err
		}
		if info := parseInfo(text); info["cluster_state"] != "ok" || info.number("cluster_slots_ok") != hashSlots {
			return fmt.Errorf("%s is in state %q with %s slots", n.Name, info["cluster_state"], info["cluster_slots_ok"])
		}
	}
	return nil
}
