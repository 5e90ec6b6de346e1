package target

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// An instance is one application server's memory and connections. A restart replaces it.
type instance struct {
	service *Service
	first   bool // of the service's instances; it does what needs doing only once
	redis   redisClient
	path    atomic.Pointer[path]

	// These are set while mitigations are prepared, and only read afterwards.
	prepared  map[string]func(*path)
	listeners []func(ID)                    // told of every instance's writes
	loads     []func(context.Context) error // what it needs from the database at start

	life  context.Context
	end   context.CancelFunc
	mu    sync.Mutex // keeps a task from starting once close waits for them
	tasks sync.WaitGroup
}

func newInstance(s *Service, first bool) (*instance, error) {
	client, err := newRedisClient(s.config.Backends, s.config.Service.Redis, s.config.Data.ValueSize)
	if err != nil {
		return nil, err
	}
	in := &instance{service: s, first: first, redis: client, prepared: map[string]func(*path){}}
	in.life, in.end = context.WithCancel(inBackground(s.life))
	for name, m := range those[mitigation](s.config.possible()) {
		in.prepared[name] = m.prepare(in)
	}
	in.path.Store(newPath(in, s.on))
	return in, nil
}

// written tells the layers of a write, innermost first, so that an outer one
// cannot refill itself from an inner one that has not heard yet.
func (in *instance) written(id ID) {
	for _, tell := range slices.Backward(in.listeners) {
		tell(id)
	}
}

// tooLate reports whether an answer that arrives now must be left uncached.
func (in *instance) tooLate(ctx context.Context) bool {
	return !in.service.config.Service.LateFill && ctx.Err() != nil
}

// spawn runs a task in the background, unless the instance has ended.
func (in *instance) spawn(task func(ctx context.Context)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.life.Err() == nil {
		in.tasks.Go(func() { task(in.life) })
	}
}

// insist runs a task in the background until it succeeds.
func (in *instance) insist(task func(ctx context.Context) error) {
	const between = 250 * time.Millisecond
	in.spawn(func(ctx context.Context) {
		for task(ctx) != nil {
			if pause(ctx, between) != nil {
				return
			}
		}
	})
}

func (in *instance) close() {
	in.mu.Lock()
	in.end()
	in.mu.Unlock()
	_ = in.redis.all.Close() // nothing is left to do about a socket that will not close
	in.tasks.Wait()
}

// pause waits for d, or until ctx ends.
func pause(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
