// Package embedded runs stand-ins for the servers inside this process, for a
// machine that has neither the programs nor Docker: miniredis for Redis, and
// SQLite for the database.
package embedded

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/alicebob/miniredis/v2"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/record"
)

// counts are what a real Redis would tell in INFO. They go on across restarts.
type counts struct {
	commands, expired atomic.Int64
	lacking           atomic.Pointer[string] // see noteLacking
}

// A Redis is a miniredis that can be killed and started again empty. It is a chaos.Process.
type Redis struct {
	addr   string
	counts counts

	mu      sync.Mutex
	running lifecycle.Cleanup // empty while killed
}

// NewRedis returns a Redis that will listen at addr once it is started.
func NewRedis(addr string) *Redis { return &Redis{addr: addr} }

// Start starts the server, empty.
func (r *Redis) Start(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	server := miniredis.NewMiniRedis()
	// A child process holds a copy of the old listener between fork and exec.
	err := lifecycle.Retry(ctx, lifecycle.DialTimeout, func(context.Context) error { return server.StartAddr(r.addr) })
	if err != nil {
		return err
	}
	r.running.Add(func() error {
		server.Close()
		return nil
	})
	r.running.Go(newExpirer(server, &r.counts).run)
	return nil
}

// Kill stops the server, if it runs.
func (r *Redis) Kill(context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running.Run()
}

// Freeze fails, since the server is part of this process.
func (r *Redis) Freeze(context.Context, bool) error {
	return errors.New("the embedded Redis cannot be frozen")
}

// Stats gives the commands and the expired keys so far.
func (r *Redis) Stats(context.Context) meter.Stats {
	commands := r.counts.commands.Load()
	return meter.Stats{Counts: map[record.Metric]int64{
		record.RedisCommands: commands, record.RedisBusiest: commands, record.RedisExpired: r.counts.expired.Load(),
	}}
}
