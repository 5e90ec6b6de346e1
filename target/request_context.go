package target

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/target/cache"
)

// A requestContext is the context of whichever request a worker is serving. context.WithDeadline would allocate
// and start a timer for every request. This one is reused, and starts a timer only for a request that has to
// wait, so a hit costs nothing. It must not be kept beyond the request or given to a library.
type requestContext struct {
	deadline  time.Time
	cancelled atomic.Bool
	client    context.Context // ends when the request's client hangs up; nil if it has no connection
	// beforeWait, if set, is called when the request is about to wait.
	beforeWait func()

	mu    sync.Mutex // guards the rest against cancel
	armed bool       // whether this request has called Done, and so started the timer
	timer *time.Timer
	done  chan struct{}
}

// reset begins the next request.
func (c *requestContext) reset(deadline time.Time) {
	c.deadline = deadline
	if !c.armed {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.armed = false
	if stopped := c.timer.Stop(); !stopped {
		c.timer = nil // it has closed done, so Done must make both anew
	}
}

// cancel ends this request and every later one. Any goroutine may call it.
func (c *requestContext) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancelled.Store(true)
	if !c.armed {
		return
	}
	if stopped := c.timer.Stop(); stopped {
		c.timer.Reset(0)
	}
}

func (c *requestContext) Deadline() (time.Time, bool) { return c.deadline, true }

func (c *requestContext) Value(key any) any {
	if _, wantsClient := key.(cache.ClientKey); wantsClient {
		return c.client
	}
	return nil
}

func (c *requestContext) Err() error {
	switch {
	case c.cancelled.Load():
		return context.Canceled
	case time.Until(c.deadline) <= 0:
		return context.DeadlineExceeded
	}
	return nil
}

// Yield implements cache.Yielder.
func (c *requestContext) Yield() {
	if c.beforeWait != nil {
		c.beforeWait()
	}
}

// Done yields, since only a request that is about to wait needs the channel.
func (c *requestContext) Done() <-chan struct{} {
	c.Yield()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.armed {
		return c.done
	}
	c.armed = true
	left := time.Until(c.deadline)
	if c.cancelled.Load() {
		left = 0
	}
	if c.timer != nil {
		c.timer.Reset(left)
		return c.done
	}
	done := make(chan struct{})
	c.done, c.timer = done, time.AfterFunc(left, func() { close(done) })
	return done
}
