package cache

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// An instance is one application server's memory and connections. A restart replaces it.
type instance struct {
	group *Group
	first bool // in its group; it does what needs doing only once
	redis redisClient
	path  atomic.Pointer[path]

	installers map[string]installer // by the mitigation's name

	// A mitigation's prepare may add to these. They are only read afterwards.

	// onWrite hears of a write through any instance, before the write is acknowledged.
	onWrite []func(catalog.ID)
	// onStart loads what the instance needs. The first start waits for it. After a restart it runs in the
	// background while requests are served, and is retried until it succeeds.
	onStart []func(context.Context) error

	ctx     context.Context // of background tasks; ends at close
	cancel  context.CancelFunc
	tasksMu sync.Mutex // keeps a task from starting once close waits for them
	tasks   sync.WaitGroup
}

func newInstance(g *Group, first bool) (*instance, error) {
	client, err := newRedisClient(g.config)
	if err != nil {
		return nil, err
	}
	in := &instance{group: g, first: first, redis: client, installers: map[string]installer{}}
	in.ctx, in.cancel = context.WithCancel(asBackground(g.ctx))
	for _, m := range g.config.possible().enabled() {
		in.installers[m.name] = m.prepare(in)
	}
	in.path.Store(newPath(in, g.enabled))
	return in, nil
}

func (in *instance) close() {
	in.tasksMu.Lock()
	in.cancel()
	in.tasksMu.Unlock()
	_ = in.redis.universal.Close() // nothing is left to do about a socket that will not close
	in.tasks.Wait()
}
