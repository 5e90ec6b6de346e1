package servers

import (
	"context"
	"errors"
	"sync"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/record"
)

// An embeddedRedis is a miniredis that can be killed and started again empty.
type embeddedRedis struct {
	addr   string
	counts embeddedCounts

	mu     sync.Mutex
	server *miniredis.Miniredis // nil while killed
	clock  *clock
}

func (r *Redis) embed(ctx context.Context) error {
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	e := &embeddedRedis{addr: loopback(ports[0])}
	if err := e.Start(ctx); err != nil {
		return err
	}
	r.cleanup.add(func() error { return e.Kill(context.Background()) })
	client := nodeClient(redis.UniversalOptions{}, e.addr)
	r.cleanup.add(client.Close)
	r.url, r.version, r.stats = "redis://"+e.addr, "miniredis", e.stats
	return r.addNode(&chaos.Node{Name: nodeNames(Single)[0], Process: e, Client: client}, e.addr)
}

func (e *embeddedRedis) Start(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	server := miniredis.NewMiniRedis()
	// A child process holds a copy of the old listener between fork and exec.
	if err := await(ctx, dialTimeout, func(context.Context) error { return server.StartAddr(e.addr) }); err != nil {
		return err
	}
	e.server, e.clock = server, startClock(server, &e.counts)
	return nil
}

func (e *embeddedRedis) Kill(context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.server != nil {
		e.clock.stop()
		e.server.Close()
		e.server = nil
	}
	return nil
}

func (e *embeddedRedis) Freeze(context.Context, bool) error {
	return errors.New("the embedded Redis cannot be frozen")
}

func (e *embeddedRedis) stats(context.Context) Stats {
	commands := e.counts.commands.Load()
	return Stats{Counts: map[record.Metric]int64{
		record.RedisCommands: commands, record.RedisBusiest: commands, record.RedisExpired: e.counts.expired.Load(),
	}}
}
