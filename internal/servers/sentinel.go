package servers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

const defaultMasterName = "cachedrill"

// In the Sentinel topology these nodes come first, and the Sentinels follow.
const dataNodes = 2

func (b *builder) startSentinel(ctx context.Context) error {
	if err := b.startDataNode(ctx, disklessReplication...); err != nil {
		return err
	}
	replicaOf := []string{fmt.Sprint("replicaof 127.0.0.1 ", b.ports[0])}
	if err := b.startDataNode(ctx, slices.Concat(disklessReplication, replicaOf)...); err != nil {
		return err
	}
	primary, replica := b.clients[0], b.clients[1]
	err := b.awaitFormation(ctx, func(ctx context.Context) error {
		return expectInfo(ctx, replica, "master_link_status", "up")
	})
	if err != nil {
		return fmt.Errorf("waiting for the replica: %w", err)
	}

	for i := dataNodes; i < len(b.ports); i++ {
		if err := b.startNode(ctx, b.sentinelConfig(i), "--sentinel"); err != nil {
			return err
		}
	}
	group := sentinels{b}
	if err := b.awaitFormation(ctx, group.ready); err != nil {
		return fmt.Errorf("waiting for the Sentinels: %w", err)
	}
	b.sentinels = group
	b.synced = func(ctx context.Context) error { return caughtUp(ctx, primary, replica) }
	b.url = fmt.Sprintf("redis://%s?master_name=%s&addr=%s&addr=%s",
		loopback(b.ports[2]), b.settings.MasterName, loopback(b.ports[3]), loopback(b.ports[4]))
	return nil
}

// sentinelConfig introduces the others, which saves seconds of discovery.
func (b *builder) sentinelConfig(self int) []string {
	masterName, downAfter := b.settings.MasterName, b.settings.DownAfter.Milliseconds()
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
	return expectInfo(ctx, replica, "slave_repl_offset", resp.ParseInfo(text)["master_repl_offset"])
}

// sentinels implements chaos.Sentinels.
type sentinels struct{ *builder }

func (s sentinels) ask(ctx context.Context, node int, question string) ([]map[string]string, error) {
	cmd := redis.NewMapStringStringSliceCmd(ctx, "sentinel", question, s.settings.MasterName)
	_ = s.clients[node].Process(ctx, cmd) // the error is in the result
	return cmd.Result()
}

// ready checks that each Sentinel could fail over now.
func (s sentinels) ready(ctx context.Context) error {
	for i := dataNodes; i < len(s.nodes); i++ {
		replicas, err := s.ask(ctx, i, "replicas")
		peers, peersErr := s.ask(ctx, i, "sentinels")
		if err := errors.Join(err, peersErr); err != nil {
			return err
		}
		if len(replicas) != 1 || replicas[0]["flags"] != "slave" || replicas[0]["master-link-status"] != "ok" {
			return fmt.Errorf("%s has not reached the replica", s.nodes[i].Name)
		}
		for _, peer := range peers {
			if peer["flags"] != "sentinel" {
				return fmt.Errorf("%s takes the Sentinel on port %s for %q", s.nodes[i].Name, peer["port"], peer["flags"])
			}
		}
	}
	return nil
}

// tellAny sends a SENTINEL command about the primary to a Sentinel that no fault has killed or frozen.
func (s sentinels) tellAny(ctx context.Context, subcommand string) *redis.Cmd {
	for i := dataNodes; i < len(s.servers); i++ {
		if !s.servers[i].Running() {
			continue
		}
		reply := s.clients[i].Do(ctx, "sentinel", subcommand, s.settings.MasterName)
		if reply.Err() == nil || s.servers[i].Running() { // or else another fault stopped it meanwhile
			return reply
		}
	}
	return redis.NewCmdResult(nil, errors.New("no Sentinel is running"))
}

// Primary names the node that the Sentinels send clients to.
func (s sentinels) Primary(ctx context.Context) (string, error) {
	addr, err := s.tellAny(ctx, "get-master-addr-by-name").StringSlice()
	if err != nil {
		return "", fmt.Errorf("asking for the primary: %w", err)
	}
	if slices.Contains(addr, strconv.Itoa(s.ports[0])) {
		return s.servers[0].Name, nil
	}
	return s.servers[1].Name, nil
}

// Failover promotes the replica, and waits until clients are sent to it.
func (s sentinels) Failover(ctx context.Context) error {
	old, err := s.Primary(ctx)
	if err != nil {
		return err
	}
	if err := s.tellAny(ctx, "failover").Err(); err != nil {
		return fmt.Errorf("asking for a failover: %w", err)
	}
	return lifecycle.Retry(ctx, formationTimeout, func(ctx context.Context) error {
		now, err := s.Primary(ctx)
		if err == nil && now == old {
			return errors.New("the replica was not promoted")
		}
		return err
	})
}
