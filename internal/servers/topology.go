package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/chaos"
)

// formLimit bounds the wait for started nodes to find each other.
const formLimit = 30 * time.Second

func nodeNames(topology string) []string {
	switch topology {
	case Sentinel:
		return []string{"primary", "replica", "sentinel-1", "sentinel-2", "sentinel-3"}
	case Cluster:
		return []string{"shard-1", "shard-2", "shard-3"}
	}
	return []string{"primary"}
}

// A builder starts the nodes of a topology on one machine.
type builder struct {
	*Redis
	settings      RedisSettings
	machine       machine
	program, bind string
	names         []string
	ports         []int
	meter         *meter
}

func (r *Redis) start(ctx context.Context, s RedisSettings) error {
	s.DownAfter, s.Eviction = cmp.Or(s.DownAfter, time.Second), cmp.Or(s.Eviction, "allkeys-lru")
	b := &builder{Redis: r, settings: s, names: nodeNames(s.Topology), meter: &meter{wait: statsWait}}
	err := b.open(ctx)
	if err != nil {
		return err
	}
	r.url = "redis://" + loopback(b.ports[0])
	switch s.Topology {
	case Sentinel:
		err = b.startSentinel(ctx)
	case Cluster:
		err = b.startCluster(ctx)
	case AOF:
		// No rewrite, since its fork would be a fault that nobody planned.
		err = b.startData(ctx, "appendonly yes", "appendfsync everysec", "auto-aof-rewrite-percentage 0")
		r.settle = func(ctx context.Context) error {
			return expectInfo(ctx, r.nodes[0].Client, "aof_buffer_length", "0")
		}
	default:
		err = b.startData(ctx)
	}
	if err != nil {
		return err
	}
	r.stats = b.meter.stats
	r.version, err = b.meter.begin(ctx)
	return err
}

func (b *builder) open(ctx context.Context) (err error) {
	if b.ports, err = freePorts(len(b.names)); err != nil {
		return err
	}
	b.program, b.bind = findRedis(), "127.0.0.1"
	if b.mode == Docker {
		b.program, b.bind = "redis-server", "0.0.0.0"
	}
	if b.machine, err = openMachine(ctx, b.mode, b.settings.DockerImage(), b.ports, nil); err == nil {
		b.cleanup.add(b.machine.Close)
	}
	return err
}

// startNode starts the next node. Its settings are in a file because Sentinel
// rewrites it, so that a node comes back in the role it last had.
func (b *builder) startNode(ctx context.Context, config []string, args ...string) (*server, *chaos.Node, error) {
	i := len(b.nodes)
	addr := loopback(b.ports[i])
	s := &server{
		name: b.names[i], port: b.ports[i], machine: b.machine, limit: localStartLimit,
		argv: append([]string{b.program, "./redis.conf"}, args...),
		ping: func(ctx context.Context) error { return pingRedis(ctx, addr) },
	}
	n := &chaos.Node{Name: s.name, Process: s, Client: nodeClient(redis.UniversalOptions{}, addr), MaxMemory: int64(b.settings.MaxMemory)}
	b.servers = append(b.servers, s)
	b.cleanup.add(s.Close)
	b.cleanup.add(n.Client.Close)

	config = append(config, fmt.Sprint("port ", s.port), "bind "+b.bind, "protected-mode no", "tcp-backlog 4096", "")
	if err := b.machine.prepare(ctx, s.name, map[string]string{"redis.conf": strings.Join(config, "\n")}); err != nil {
		return nil, nil, err
	}
	if err := s.Start(ctx); err != nil {
		return nil, nil, err
	}
	return s, n, b.addNode(n, addr)
}

// startData starts the next node as one that holds data.
func (b *builder) startData(ctx context.Context, config ...string) error {
	config = append(config, `save ""`, fmt.Sprint("maxmemory ", int64(b.settings.MaxMemory)), "maxmemory-policy "+b.settings.Eviction)
	s, n, err := b.startNode(ctx, config)
	if err == nil {
		b.meter.add(n.Client, s)
	}
	return err
}

// pingRedis takes any reply as a sign of life, since a server that is still
// loading its data already tells its clients so. It uses no client, whose
// failed dials would be logged and would trip its dial breaker.
func pingRedis(ctx context.Context, addr string) error {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, err = conn.Write([]byte("*1\r\n$4\r\nPING\r\n"))
	_, readErr := conn.Read(make([]byte, 128))
	return errors.Join(err, readErr)
}

func expectInfo(ctx context.Context, client *redis.Client, field, want string) error {
	text, err := client.Info(ctx).Result()
	if got := parseInfo(text)[field]; err == nil && got != want {
		return fmt.Errorf("%s is %q, not %q", field, got, want)
	}
	return err
}
