package cache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// An instance is one application server's memory and connections. A restart replaces it.
type instance struct {
	group *Group
	index int // in its group; a restart keeps it
	redis redisClient
	path  atomic.Pointer[path]

	installers map[string]installer // by the mitigation's name

	hasPeers bool
	denies   bool // whether a mitigation may deny a product without asking the database
	inserts  insertSet
	absent   absentCounts  // see null_cache.go
	sender   *changeSender // nil unless Config.SendsChanges

	// A mitigation's prepare may add to these. They are only read afterwards.

	// onWrite hears of a write: through this instance before it is acknowledged, and through a peer soon after,
	// if Config.SendsChanges. It may hear of one twice.
	onWrite []func(catalog.ID)
	// onLostChanges hears that any product may have been written.
	onLostChanges []func()
	// onStart loads what the instance needs. The first start waits for it. After a restart it runs in the
	// background while requests are served, and is retried until it succeeds.
	onStart []func(context.Context) error

	ctx     context.Context // of background tasks; ends at close
	cancel  context.CancelFunc
	tasksMu sync.Mutex // keeps a task from starting once close waits for them
	tasks   sync.WaitGroup
}

func newInstance(g *Group, index int) (*instance, error) {
	var hooks []redis.Hook
	if g.config.Client.Pipelining {
		hooks = append(hooks, newWaitHook(g.counts))
	}
	client, err := newRedisClient(g.config, hooks...)
	if err != nil {
		return nil, err
	}
	in := &instance{group: g, index: index, redis: client, installers: map[string]installer{}}
	in.hasPeers, in.denies = g.config.hasPeers(), g.config.deniesProducts()
	in.inserts.created = time.Now()
	in.ctx, in.cancel = context.WithCancel(asBackground(g.ctx))
	for _, m := range g.config.possible().enabled() {
		in.installers[m.name] = m.prepare(in)
	}
	in.followChanges()
	in.path.Store(newPath(in, g.enabled))
	return in, nil
}

func (in *instance) close() {
	in.tasksMu.Lock()
	in.cancel()
	in.tasksMu.Unlock()
	_ = in.redis.universal.Close() // nothing is left to do about a socket that will not close
	in.tasks.Wait()
	if in.sender != nil {
		in.sender.leave()
	}
}
