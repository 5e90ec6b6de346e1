package servers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

const masterName = "cachedrill"

// In the Sentinel topology these nodes come first, and the Sentinels follow.
const dataNodes = 2

func (b *builder) startSentinel(ctx context.Context) error {
	// Replication leaves nothing on disk, so a killed node comes back empty.
	replication := []string{
		"repl-diskless-sync yes", "repl-diskless-sync-delay 0", "repl-diskless-load swapdb",
		"client-output-buffer-limit replica 0 0 0",
	}
	if err := b.startData(ctx, replication...); err != nil {
		return err
	}
	if err := b.startData(ctx, append(replication, fmt.Sprint("replicaof 127.0.0.1 ", b.ports[0]))...); err != nil {
		return err
	}
	primary, replica := b.nodes[0].Client, b.nodes[1].Client
	err := await(ctx, formLimit, func(ctx context.Context) error { return expectInfo(ctx, replica, "master_link_status", "up") })
	if err != nil {
		return fmt.Errorf("waiting for the replica: %w", err)
	}

	for i := dataNodes; i < len(b.ports); i++ {
		if _, _, err := b.startNode(ctx, b.sentinelConfig(i), "--sentinel"); err != nil {
			return err
		}
	}
	watchers := sentinels{b.Redis}
	if err := await(ctx, formLimit, watchers.ready); err != nil {
		return fmt.Errorf("waiting for the Sentinels: %w", err)
	}
	b.sentinels = watchers
	b.settle = func(ctx context.Context) error { return caughtUp(ctx, primary, replica) }
	b.url = fmt.Sprintf("redis://%s?master_name=%s&addr=%s&addr=%s", loopback(b.ports[2]), masterName, loopback(b.ports[3]), loopback(b.ports[4]))
	return nil
}

// sentinelConfig introduces the others, which saves seconds of discovery.
func (b *builder) sentinelConfig(self int) []string {
	downAfter := b.settings.DownAfter.Milliseconds()
	config := []string{
		fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 2", masterName, b.ports[0]),
		fmt.Sprintf("sentinel down-after-milliseconds %s %d", masterName, downAfter),
		// After a split vote the next election waits for twice this.
		fmt.Sprintf("sentinel failover-timeout %s %d", masterName, max(downAfter, 2000)),
		fmt.Sprintf("sentinel known-replica %s 127.0.0.1 %d", masterName, b.ports[1]),
		fmt.Sprintf("sentinel myid %040d", self),
	}
	for i := dataNodes; i < len(b.ports); i++ {
		if i != self {
			config = append(config, fmt.Sprintf("sentinel known-sentinel %s 127.0.0.1 %d %040d", masterName, b.ports[i], i))
		}
	}
	return config
}

func caughtUp(ctx context.Context, primary, replica *redis.Client) error {
	text, err := primary.Info(ctx, "replication").Result()
	if err != nil {
		return err
	}
	return expectInfo(ctx, replica, "slave_repl_offset", parseInfo(text)["master_repl_offset"])
}

type sentinels struct{ *Redis }

func askSentinel(ctx context.Context, client *redis.Client, question string) ([]map[string]string, error) {
	cmd := redis.NewMapStringStringSliceCmd(ctx, "sentinel", question, masterName)
	_ = client.Process(ctx, cmd) // the error is in the result
	return cmd.Result()
}

// ready checks that each Sentinel could fail over now.
func (w sentinels) ready(ctx context.Context) error {
	for _, n := range w.nodes[dataNodes:] {
		replicas, err := askSentinel(ctx, n.Client, "replicas")
		peers, peersErr := askSentinel(ctx, n.Client, "sentinels")
		if err := errors.Join(err, peersErr); err != nil {
			return err
		}
		if len(replicas) != 1 || replicas[0]["flags"] != "slave" || replicas[0]["master-link-status"] != "ok" {
			return fmt.Errorf("%s has not reached the replica", n.Name)
		}
		if slices.ContainsFunc(peers, func(peer map[string]string) bool { return peer["flags"] != "sentinel" }) {
			return fmt.Errorf("%s has not reached the other Sentinels", n.Name)
		}
	}
	return nil
}

// spokesman returns a Sentinel that no fault has silenced.
func (w sentinels) spokesman() (*redis.Client, error) {
	for i := dataNodes; i < len(w.servers); i++ {
		if w.servers[i].running() {
			return w.nodes[i].Client, nil
		}
	}
	return nil, errors.New("no Sentinel is running")
}

// Primary names the node that the Sentinels send clients to.
func (w sentinels) Primary(ctx context.Context) (string, error) {
	client, err := w.spokesman()
	if err != nil {
		return "", err
	}
	addr, err := client.Do(ctx, "sentinel", "get-master-addr-by-name", masterName).StringSlice()
	if err != nil {
		return "", fmt.Errorf("asking for the primary: %w", err)
	}
	if slices.Contains(addr, strconv.Itoa(w.servers[0].port)) {
		return w.servers[0].name, nil
	}
	return w.servers[1].name, nil
}

// Failover promotes the replica, and waits until clients are sent to it.
func (w sentinels) Failover(ctx context.Context) error {
	old, err := w.Primary(ctx)
	if err != nil {
		return err
	}
	client, err := w.spokesman()
	if err != nil {
		return err
	}
	if err := client.Do(ctx, "sentinel", "failover", masterName).Err(); err != nil {
		return fmt.Errorf("asking for a failover: %w", err)
	}
	return await(ctx, formLimit, func(ctx context.Context) error {
		now, err := w.Primary(ctx)
		if err == nil && now == old {
			return errors.New("the replica was not promoted")
		}
		return err
	})
}
