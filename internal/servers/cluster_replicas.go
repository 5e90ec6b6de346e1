package servers

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// startReplicas starts a replica of each shard, and waits until any of them could be promoted.
func (b *builder) startReplicas(ctx context.Context) error {
	for range shardCount {
		if err := b.startClusterNode(ctx); err != nil {
			return err
		}
	}
	group := shards{b}
	for shard := range shardCount {
		if err := group.attachReplica(ctx, shard); err != nil {
			return fmt.Errorf("attaching %s: %w", b.nodes[shardCount+shard].Name, err)
		}
	}
	if err := b.awaitFormation(ctx, group.ready); err != nil {
		return fmt.Errorf("waiting for the replicas: %w", err)
	}
	b.shards, b.synced = group, group.caughtUp
	return nil
}

// shards implements chaos.Shards. Shard i is the nodes i and shardCount+i, which swap roles at a failover.
type shards struct{ *builder }

func (s shards) attachReplica(ctx context.Context, shard int) error {
	replica := shardCount + shard
	primaryID, err := s.clients[shard].ClusterMyID(ctx).Result()
	if err != nil {
		return err
	}
	// It refuses until it has met the primary.
	err = s.awaitFormation(ctx, func(ctx context.Context) error {
		return s.clients[replica].ClusterReplicate(ctx, primaryID).Err()
	})
	if err != nil {
		return err
	}
	// Meeting again announces its new role, which gossip would take up to half of down_after to spread.
	return s.meet(ctx, replica, s.ports)
}

// ready checks that each replica has its primary's data, and that every node knows of it, as a vote needs.
func (s shards) ready(ctx context.Context) error {
	for i, client := range s.clients {
		known, err := client.ClusterNodes(ctx).Result()
		if err != nil {
			return err
		}
		if replicas := strings.Count(known, "slave"); replicas != shardCount {
			return fmt.Errorf("%s knows of %d replicas", s.nodes[i].Name, replicas)
		}
		if i < shardCount {
			continue
		}
		if err := expectInfo(ctx, client, "master_link_status", "up"); err != nil {
			return fmt.Errorf("%s: %w", s.nodes[i].Name, err)
		}
	}
	return nil
}

func (s shards) caughtUp(ctx context.Context) error {
	var errs []error
	for shard := range shardCount {
		errs = append(errs, caughtUp(ctx, s.clients[shard], s.clients[shardCount+shard]))
	}
	return errors.Join(errs...)
}

// claim says how strongly a node claims to be its shard's primary. A primary's claim is its epoch, since
// one that was replaced still calls itself the primary for a moment when it comes back.
// A node that is killed or frozen cannot be asked, and is the primary if the other is a replica.
func (s shards) claim(ctx context.Context, node int) (int, error) {
	const ofReplica, ofStopped = -2, -1
	const flags, epoch = 2, 6 // columns of CLUSTER NODES
	if !s.servers[node].Running() {
		return ofStopped, nil
	}
	known, err := s.clients[node].ClusterNodes(ctx).Result()
	if !s.servers[node].Running() { // another fault stopped it while it was being asked
		return ofStopped, nil
	}
	if err != nil {
		return 0, fmt.Errorf("asking %s for its role: %w", s.nodes[node].Name, err)
	}
	for line := range strings.Lines(known) {
		if fields := strings.Fields(line); len(fields) > epoch && strings.HasPrefix(fields[flags], "myself,master") {
			return strconv.Atoi(fields[epoch])
		}
	}
	return ofReplica, nil
}

// roles gives the nodes that are a shard's primary and its replica now.
func (s shards) roles(ctx context.Context, shard int) (primary, replica int, err error) {
	first, second := shard, shardCount+shard
	firstClaim, firstErr := s.claim(ctx, first)
	secondClaim, secondErr := s.claim(ctx, second)
	if secondClaim > firstClaim {
		first, second = second, first
	}
	return first, second, errors.Join(firstErr, secondErr)
}

// Primaries names each shard's present primary.
func (s shards) Primaries(ctx context.Context) (names []string, err error) {
	for shard := range shardCount {
		primary, _, err := s.roles(ctx, shard)
		if err != nil {
			return nil, err
		}
		names = append(names, s.nodes[primary].Name)
	}
	return names, nil
}

// Failover swaps the roles in the first shard, and waits until the replica has taken over.
func (s shards) Failover(ctx context.Context) error {
	primary, replica, err := s.roles(ctx, 0)
	if err != nil {
		return err
	}
	for _, i := range []int{primary, replica} {
		if !s.servers[i].Running() {
			return fmt.Errorf("another fault has killed or frozen %s, and a planned failover needs it", s.nodes[i].Name)
		}
	}
	if err := s.clients[replica].ClusterFailover(ctx).Err(); err != nil {
		return fmt.Errorf("asking for a failover: %w", err)
	}
	err = lifecycle.Retry(ctx, formationTimeout, func(ctx context.Context) error {
		return expectInfo(ctx, s.clients[replica], "role", "master")
	})
	if err != nil {
		return fmt.Errorf("%s was not promoted: %w", s.nodes[replica].Name, err)
	}
	return nil
}
