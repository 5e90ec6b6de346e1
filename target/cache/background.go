package cache

import (
	"context"
	"sync/atomic"
	"time"
)

// runInBackground starts a task that close waits for, unless the instance has closed.
func (in *instance) runInBackground(task func(ctx context.Context)) {
	in.tasksMu.Lock()
	defer in.tasksMu.Unlock()
	if in.ctx.Err() == nil {
		in.tasks.Go(func() { task(in.ctx) })
	}
}

// retryInBackground runs a task until it succeeds or the instance closes.
func (in *instance) retryInBackground(task func(ctx context.Context) error) {
	const interval = 250 * time.Millisecond
	in.runInBackground(func(ctx context.Context) {
		for task(ctx) != nil {
			if sleep(ctx, interval) != nil {
				return
			}
		}
	})
}

// Refreshing bounds the background rebuilds of one instance.
type Refreshing struct {
	Workers int `yaml:"workers" default:"8" min:"1" max:"1024" doc:"Refreshes that one instance runs at once."`
	Queue   int `yaml:"queue" default:"1024" min:"1" max:"1M" doc:"Refreshes that may wait; more are shed."`
}

// A refreshPool runs a mitigation's background refreshes on workers that are made once, with a queue that
// refuses what does not fit. A goroutine for each refresh would pass a mass expiry on to the database.
type refreshPool chan func(context.Context)

func newRefreshPool(in *instance, size Refreshing) refreshPool {
	pool := make(refreshPool, size.Queue)
	for range size.Workers {
		in.runInBackground(func(running context.Context) {
			for {
				select {
				case refresh := <-pool:
					ctx, cancel := context.WithTimeout(running, in.group.config.Timeout)
					refresh(ctx)
					cancel()
				case <-running.Done():
					return
				}
			}
		})
	}
	return pool
}

// trySubmit queues a refresh if there is room, and reports whether it did.
func (pool refreshPool) trySubmit(refresh func(context.Context)) bool {
	select {
	case pool <- refresh:
		return true
	default:
		return false
	}
}

type backgroundKey struct{}

// asBackground marks work that no request waits for: refreshes and warm-up.
func asBackground(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

func isBackground(ctx context.Context) bool { return ctx.Value(backgroundKey{}) != nil }

// countRequest adds one to n, unless the work is in the background, which would inflate the hit ratios.
func countRequest(ctx context.Context, n *atomic.Int64) {
	if !isBackground(ctx) {
		n.Add(1)
	}
}

// sleep waits for d, or until ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
