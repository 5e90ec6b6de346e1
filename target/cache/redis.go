package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// ClientSettings describe an instance's Redis client, which never retries.
type ClientSettings struct {
	Timeout    time.Duration `yaml:"timeout" default:"200ms" min:"1ms" max:"1m" doc:"The limit on each dial, read, write and wait for a connection."`
	PoolSize   int           `yaml:"pool_size" default:"64" min:"1" max:"10000" scale:"true" doc:"Connections to each Redis node. Pipelining needs about 8 of them, and is not starved by fewer."`
	Pipelining bool          `yaml:"pipelining" default:"true" doc:"Send concurrent commands together on one connection. When off, each command takes a connection for its round trip."`
}

// A redisClient sends single commands to the node that owns their key, and waits for each reply.
//
// Invariants:
//   - Every command of every mitigation goes this way, so batching favours no variant.
//   - Each node has its own batcher, or one dead Cluster shard would stall the others.
//   - Nothing is retried and nothing backs off, so an outage and its end both show at once.
//   - Only the client's timeout bounds a command. A request that is past its deadline still reads Redis.
//
// Each path holds a copy of its instance's client, which shares the connections and has its own guard.
type redisClient struct {
	universal redis.UniversalClient
	cluster   *redis.ClusterClient // universal, if it is a Cluster
	single    *redis.Client        // universal, if it is not
	batchers  *sync.Map            // each node's *batcher; nil with pipelining off
	// guard, if set, decides whether a node is called.
	guard func(node *redis.Client, call func() error) error
}

// newRedisClient opens no connection yet. It adds the hooks to every node.
func newRedisClient(config Config, hooks ...redis.Hook) (redisClient, error) {
	if config.Redis == nil {
		return redisClient{}, errors.New("no Redis was given")
	}
	var c redisClient
	o, s := *config.Redis, config.Client
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = s.Timeout, s.Timeout, s.Timeout, s.Timeout
	const off = -1 // go-redis takes 0 for its default
	o.MaxRetries, o.DialerRetries, o.MinRetryBackoff, o.MaxRetryBackoff = off, 1, off, off
	o.PoolSize, o.PipelinePoolSize = s.PoolSize, off
	o.Protocol, o.DisableIdentity = 2, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if s.Pipelining {
		c.batchers = new(sync.Map)
		o.ReadBufferSize = 128 << 10
	}

	addHooks := func(node *redis.Client) {
		node.AddHook(redialHook{})
		for _, hook := range hooks {
			node.AddHook(hook)
		}
		if config.Budget != nil {
			node.AddHook(&budgetHook{budget: config.Budget, valueSize: config.Data.ValueSize, poolSize: int64(s.PoolSize)})
		}
	}
	c.universal = redis.NewUniversalClient(&o)
	switch client := c.universal.(type) {
	case *redis.ClusterClient:
		c.cluster = client
		client.OnNewNode(addHooks)
	case *redis.Client:
		c.single = client
		addHooks(client)
	}
	return c, nil
}

// ping checks every node that takes commands, and so opens a connection to each.
func (c *redisClient) ping(ctx context.Context) (err error) {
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

// do runs a command on the node that owns key, if the guard allows.
func (c *redisClient) do(key string, cmd redis.Cmder) (err error) {
	node := c.single
	if c.cluster != nil {
		node, err = c.cluster.MasterForKey(context.Background(), key)
		if err != nil {
			return err
		}
	}
	if c.guard == nil {
		return c.sendAndFollow(node, cmd)
	}
	return c.guard(node, func() error { return c.sendAndFollow(node, cmd) })
}

// sendAndFollow sends a command, and follows a Cluster that says that its key has moved.
func (c *redisClient) sendAndFollow(node *redis.Client, cmd redis.Cmder) error {
	ctx := context.Background()
	err := c.send(ctx, node, cmd)
	if c.cluster == nil || err == nil || errors.Is(err, redis.Nil) {
		return err
	}
	if redis.HasErrorPrefix(err, "MOVED ") || redis.HasErrorPrefix(err, "ASK ") {
		return c.cluster.Process(ctx, cmd)
	}
	c.cluster.ReloadState(ctx) // in the background; a replica may have taken over
	return err
}

func (c *redisClient) send(ctx context.Context, node *redis.Client, cmd redis.Cmder) error {
	if c.batchers == nil {
		return node.Process(ctx, cmd)
	}
	b, known := c.batchers.Load(node)
	if !known {
		b, _ = c.batchers.LoadOrStore(node, newBatcher(node))
	}
	return b.(*batcher).do(cmd)
}

func (c *redisClient) set(kv keyValue) error { return c.do(kv.key, kv.setCommand()) }

// eval sends the whole script, which a restarted Redis would not know by its hash.
func (c *redisClient) eval(script string, keys []string, args ...string) (string, error) {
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

// A keyValue is a value to store, for good if its ttl is 0.
type keyValue struct {
	key   string
	value []byte
	ttl   time.Duration
}

func (kv keyValue) setCommand() redis.Cmder {
	if kv.ttl == 0 {
		return redis.NewStatusCmd(context.Background(), "set", kv.key, kv.value)
	}
	return redis.NewStatusCmd(context.Background(), "set", kv.key, kv.value, "px", milliseconds(kv.ttl))
}

// milliseconds writes a TTL for Redis, to which 0 is an error.
func milliseconds(ttl time.Duration) string { return strconv.FormatInt(max(ttl.Milliseconds(), 1), 10) }
