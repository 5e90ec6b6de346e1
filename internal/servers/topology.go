package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// formationTimeout bounds the wait for started nodes to find each other.
const formationTimeout = 30 * time.Second

// disklessReplication leaves nothing on disk, so a killed node comes back empty.
var disklessReplication = []string{
	"repl-diskless-sync yes", "repl-diskless-sync-delay 0", "repl-diskless-load swapdb",
	"client-output-buffer-limit replica 0 0 0",
}

func nodeNames(s spec.Redis) []string {
	switch s.Topology {
	case spec.Sentinel:
		return []string{"primary", "replica", "sentinel-1", "sentinel-2", "sentinel-3"}
	case spec.Cluster:
		if s.Replicas {
			return []string{"shard-1", "shard-2", "shard-3", "replica-1", "replica-2", "replica-3"}
		}
		return []string{"shard-1", "shard-2", "shard-3"}
	}
	return []string{"primary"}
}

// entryNode is the index of the one node whose address a user's service is given.
func entryNode(s spec.Redis) int {
	if s.Topology == spec.Sentinel {
		return dataNodes // the first Sentinel
	}
	return 0
}

// A builder starts the nodes of a topology on one machine. Its slices, and the
// nodes and servers of its Redis, are all in the order of nodeNames.
type builder struct {
	*Redis
	settings spec.Redis
	machine  machine.Machine
	ports    []int
	clients  []*redis.Client // direct, past the proxies
	meter    meter.Redis
}

// startTopology starts real servers, on this machine or in a container.
func (r *Redis) startTopology(ctx context.Context, front chaos.RedisProxyConfig, s spec.Redis) error {
	front.RewriteAddresses = len(nodeNames(s)) > 1
	r.proxies = chaos.NewRedisProxies(front)
	s.DownAfter, s.Eviction = cmp.Or(s.DownAfter, time.Second), cmp.Or(s.Eviction, "allkeys-lru")
	s.MasterName = cmp.Or(s.MasterName, defaultMasterName)
	ports, err := freePorts(len(nodeNames(s)))
	if err != nil {
		return err
	}
	host, err := openMachine(ctx, r.mode, s.DockerImage(), ports, nil)
	if err != nil {
		return err
	}
	r.cleanup.Add(host.Close)
	b := &builder{Redis: r, settings: s, machine: host, ports: ports}
	b.meter.CountKeyspace = front.Keys != nil // the reference service counts its own hits
	r.url = "redis://" + loopback(b.ports[0])
	switch s.Topology {
	case spec.Sentinel:
		err = b.startSentinel(ctx)
	case spec.Cluster:
		err = b.startCluster(ctx)
	case spec.AOF:
		// No rewrite, since its fork would be a fault that nobody planned.
		err = b.startDataNode(ctx, "appendonly yes", "appendfsync everysec", "auto-aof-rewrite-percentage 0")
		r.synced = func(ctx context.Context) error {
			return expectInfo(ctx, b.clients[0], "aof_buffer_length", "0")
		}
	default:
		err = b.startDataNode(ctx)
	}
	if err != nil {
		return err
	}
	r.stats = b.meter.Stats
	r.version, err = b.meter.Start(ctx)
	return err
}

// startNode starts the next node. Its settings are in a file because Sentinel
// rewrites it, so that a node comes back in the role it last had.
func (b *builder) startNode(ctx context.Context, config []string, args ...string) error {
	i := len(b.nodes)
	name, addr := nodeNames(b.settings)[i], loopback(b.ports[i])
	program, bind := local.FindRedis(), "127.0.0.1"
	if b.mode == spec.Docker {
		program, bind = "redis-server", "0.0.0.0" // the engine publishes the port on loopback only
	}
	server := &machine.Server{
		Name: name, Machine: b.machine, StartTimeout: localStartTimeout,
		Argv: append([]string{program, "./redis.conf"}, args...),
		Ping: func(ctx context.Context) error { return pingRedis(ctx, addr) },
	}
	client := endpoint.AdminClient(redis.UniversalOptions{}, addr)
	b.servers, b.clients = append(b.servers, server), append(b.clients, client)
	b.cleanup.AddWithTimeout(lifecycle.CloseTimeout, server.Shutdown)
	b.cleanup.Add(client.Close)

	config = append(config, fmt.Sprint("port ", b.ports[i]), "bind "+bind, "protected-mode no", "tcp-backlog 4096", "")
	if err := b.machine.Prepare(ctx, name, map[string]string{"redis.conf": strings.Join(config, "\n")}); err != nil {
		return err
	}
	if err := server.Start(ctx); err != nil {
		return err
	}
	node := &chaos.Node{Name: name, Process: server, MaxMemory: int64(b.settings.MaxMemory)}
	return b.addNode(node, addr, i == entryNode(b.settings))
}

// startDataNode starts the next node as one that holds data, and so is metered.
func (b *builder) startDataNode(ctx context.Context, config ...string) error {
	i := len(b.nodes)
	config = append(config, `save ""`,
		fmt.Sprint("maxmemory ", int64(b.settings.MaxMemory)), "maxmemory-policy "+b.settings.Eviction)
	if err := b.startNode(ctx, config); err != nil {
		return err
	}
	info := func(ctx context.Context) (string, error) { return b.clients[i].Info(ctx).Result() }
	b.meter.AddNode(loopback(b.ports[i]), info, b.servers[i])
	return nil
}

// awaitFormation waits until check passes, or a node has died. One whose port another program took
// first seems to have started, since that program may answer its ping.
func (b *builder) awaitFormation(ctx context.Context, check func(context.Context) error) error {
	return lifecycle.Retry(ctx, formationTimeout, func(ctx context.Context) error {
		if err := b.Err(); err != nil {
			return lifecycle.Permanent(err)
		}
		return check(ctx)
	})
}

// pingRedis takes any reply as a sign of life, since a server that is still
// loading its data already tells its clients so. It does not use go-redis, whose
// failed dials would be logged and would trip its dial breaker.
func pingRedis(ctx context.Context, addr string) error {
	_, err := resp.Do(ctx, addr, "PING")
	if errors.As(err, new(resp.Error)) {
		return nil
	}
	return err
}

func expectInfo(ctx context.Context, client *redis.Client, field, want string) error {
	text, err := client.Info(ctx).Result()
	if got := resp.ParseInfo(text)[field]; err == nil && got != want {
		return fmt.Errorf("%s is %q, not %q", field, got, want)
	}
	return err
}
