package target

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// redisClient sends single commands to the node that owns their key. It is a
// value, so that a path can hold a guarded copy of its instance's client.
type redisClient struct {
	all     redis.UniversalClient
	cluster *redis.ClusterClient // nil unless all is one
	single  *redis.Client        // nil if all is a Cluster
	batched bool
	// guard, if set, decides whether a node is called.
	guard func(node *redis.Client, call func() error) error
}

// newRedisClient makes a client that notices an outage at once: it neither
// retries nor backs off. It opens no connection yet.
func newRedisClient(given *redis.UniversalOptions, s RedisClient) (redisClient, error) {
	if given == nil {
		return redisClient{}, errors.New("no Redis was given")
	}
	o := *given
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = s.Timeout, s.Timeout, s.Timeout, s.Timeout
	o.MaxRetries, o.DialerRetries, o.MinRetryBackoff, o.MaxRetryBackoff = -1, 1, -1, -1
	o.PoolSize, o.PipelinePoolSize = s.PoolSize, -1
	if s.Pipelining {
		o.ReadBufferSize, o.WriteBufferSize = 256<<10, 64<<10
	}
	o.Protocol, o.DisableIdentity = 2, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

	c := redisClient{all: redis.NewUniversalClient(&o), batched: s.Pipelining}
	switch client := c.all.(type) {
	case *redis.ClusterClient:
		c.cluster = client
		client.OnNewNode(func(node *redis.Client) { node.AddHook(keepDialling{}) })
	case *redis.Client:
		c.single = client
		client.AddHook(keepDialling{})
	}
	return c, nil
}

// connect opens a connection to every node that takes commands.
func (c redisClient) connect(ctx context.Context) (err error) {
	ping := func(ctx context.Context, node *redis.Client) error { return node.Ping(ctx).Err() }
	if c.cluster != nil {
		err = c.cluster.ForEachMaster(ctx, ping)
	} else {
		err = ping(ctx, c.single)
	}
	if err != nil {
		return fmt.Errorf("connect to Redis: %w", err)
	}
	return nil
}

// do runs a command on key. Only the client's timeout bounds it, so a request
// that is past its deadline still reads Redis.
func (c redisClient) do(key string, cmd redis.Cmder) error {
	node := c.single
	if c.cluster != nil {
		// Each shard has a pipeline of its own, or a dead one would stall them all.
		var err error
		if node, err = c.cluster.MasterForKey(context.Background(), key); err != nil {
			return err
		}
	}
	if c.guard == nil {
		return c.send(node, cmd)
	}
	return c.guard(node, func() error { return c.send(node, cmd) })
}

func (c redisClient) send(node *redis.Client, cmd redis.Cmder) error {
	ctx := context.Background()
	var err error
	if c.batched {
		var pipeline *redis.AutoPipeliner
		if pipeline, err = node.AutoPipeline(); err == nil {
			err = pipeline.Process(ctx, cmd)
		}
	} else {
		err = node.Process(ctx, cmd)
	}
	if c.cluster == nil || err == nil || errors.Is(err, redis.Nil) {
		return err
	}
	if redis.HasErrorPrefix(err, "MOVED ") || redis.HasErrorPrefix(err, "ASK ") {
		return c.cluster.Process(ctx, cmd)
	}
	c.cluster.ReloadState(ctx) // in the background; a replica may have taken over
	return err
}

// unguarded is for commands that must be tried whatever a breaker thinks.
func (c redisClient) unguarded() redisClient {
	c.guard = nil
	return c
}

// get returns redis.Nil for a missing key.
func (c redisClient) get(key string) ([]byte, error) {
	cmd := redis.NewStringCmd(context.Background(), "get", key)
	if err := c.do(key, cmd); err != nil {
		return nil, err
	}
	return cmd.Bytes()
}

func (c redisClient) set(it item) error { return c.do(it.key, it.command()) }

// eval sends the whole script, which a restarted Redis would not know by its hash.
func (c redisClient) eval(script string, keys []string, args ...string) (string, error) {
	words := []any{"eval", script, len(keys)}
	for _, word := range slices.Concat(keys, args) {
		words = append(words, word)
	}
	cmd := redis.NewStringCmd(context.Background(), words...)
	if err := c.do(keys[0], cmd); err != nil {
		return "", err
	}
	return cmd.Val(), nil
}

// An item is a value to store, for good if its ttl is 0.
type item struct {
	key   string
	value []byte
	ttl   time.Duration
}

func (it item) command() redis.Cmder {
	if it.ttl == 0 {
		return redis.NewStatusCmd(context.Background(), "set", it.key, it.value)
	}
	return redis.NewStatusCmd(context.Background(), "set", it.key, it.value, "px", milliseconds(it.ttl))
}

// milliseconds writes a TTL for Redis, to which 0 is an error.
func milliseconds(ttl time.Duration) string { return strconv.FormatInt(max(ttl.Milliseconds(), 1), 10) }

// keepDialling hides failed dials from go-redis's pool, which after enough of
// them stops dialling and probes once a second, so that Redis would stay out
// of use for up to a second after its return. The command still fails at once.
type keepDialling struct{}

func (keepDialling) DialHook(dial redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			unused, _ := net.Pipe()
			conn = failedConn{unused, err}
		}
		return conn, nil
	}
}

func (keepDialling) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (keepDialling) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// A failedConn reports its dial's error when it is used.
type failedConn struct {
	net.Conn
	err error
}

func (c failedConn) Read([]byte) (int, error)  { return 0, c.err }
func (c failedConn) Write([]byte) (int, error) { return 0, c.err }
