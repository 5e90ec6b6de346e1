package target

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

	"github.com/cachedrill/cachedrill/units"
)

// redisClient sends single commands to the node that owns their key. A path
// holds a copy of its instance's client, with a guard of its own.
type redisClient struct {
	all     redis.UniversalClient
	cluster *redis.ClusterClient // nil unless all is one
	single  *redis.Client        // nil if all is a Cluster
	// pipelines holds each node's *redis.AutoPipeliner, which go-redis hands out
	// only under a lock. It is nil with pipelining off.
	pipelines *sync.Map
	// guard, if set, decides whether a node is called.
	guard func(node *redis.Client, call func() error) error
	// backstopTTL is for keys that are meant to stay; see Backends.BackstopTTL.
	backstopTTL time.Duration
}

// batchesAtOnce is how many of its pool's connections auto-pipelining uses.
const batchesAtOnce = 8

// newRedisClient makes a client that notices an outage at once: it neither
// retries nor backs off. It opens no connection yet.
func newRedisClient(b Backends, s RedisClient, valueSize units.Size) (redisClient, error) {
	if b.Redis == nil {
		return redisClient{}, errors.New("no Redis was given")
	}
	o := *b.Redis
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = s.Timeout, s.Timeout, s.Timeout, s.Timeout
	o.MaxRetries, o.DialerRetries, o.MinRetryBackoff, o.MaxRetryBackoff = -1, 1, -1, -1
	o.PoolSize, o.PipelinePoolSize = s.PoolSize, -1
	if s.Pipelining {
		// With one batch at a time, Redis and the workers would each idle while the
		// other works. Order does not matter: every caller waits for its reply.
		o.AutoPipelineOptions = &redis.AutoPipelineOptions{MaxBatchSize: 128, MaxConcurrentBatches: min(s.PoolSize, batchesAtOnce), Unordered: true}
		o.ReadBufferSize = 128 << 10
	}
	o.Protocol, o.DisableIdentity = 2, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

	c := redisClient{all: redis.NewUniversalClient(&o), backstopTTL: b.BackstopTTL}
	if s.Pipelining {
		c.pipelines = new(sync.Map)
	}
	addHooks := func(node *redis.Client) {
		node.AddHook(keepDialling{})
		if b.Budget != nil {
			node.AddHook(&budgetHook{budget: b.Budget, valueSize: valueSize, poolSize: int64(s.PoolSize)})
		}
	}
	switch client := c.all.(type) {
	case *redis.ClusterClient:
		c.cluster = client
		client.OnNewNode(addHooks)
	case *redis.Client:
		c.single = client
		addHooks(client)
	}
	return c, nil
}

// connect opens a connection to every node that takes commands.
func (c *redisClient) connect(ctx context.Context) (err error) {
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
func (c *redisClient) do(key string, cmd redis.Cmder) error {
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

func (c *redisClient) send(node *redis.Client, cmd redis.Cmder) error {
	ctx := context.Background()
	err := c.process(ctx, node, cmd)
	if c.cluster == nil || err == nil || errors.Is(err, redis.Nil) {
		return err
	}
	if redis.HasErrorPrefix(err, "MOVED ") || redis.HasErrorPrefix(err, "ASK ") {
		return c.cluster.Process(ctx, cmd)
	}
	c.cluster.ReloadState(ctx) // in the background; a replica may have taken over
	return err
}

func (c *redisClient) process(ctx context.Context, node *redis.Client, cmd redis.Cmder) error {
	if c.pipelines == nil {
		return node.Process(ctx, cmd)
	}
	if known, ok := c.pipelines.Load(node); ok {
		return known.(*redis.AutoPipeliner).Process(ctx, cmd)
	}
	pipeline, err := node.AutoPipeline()
	if err != nil {
		return err
	}
	c.pipelines.Store(node, pipeline)
	return pipeline.Process(ctx, cmd)
}

// unguarded is for commands that must be tried whatever a breaker thinks.
func (c *redisClient) unguarded() *redisClient {
	plain := *c
	plain.guard = nil
	return &plain
}

// get returns its command, which holds the value, redis.Nil or another error.
func (c *redisClient) get(key string) *redis.StringCmd {
	cmd := redis.NewStringCmd(context.Background(), "get", key)
	cmd.SetErr(c.do(key, cmd))
	return cmd
}

func (c *redisClient) set(it item) error { return c.do(it.key, it.command()) }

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
