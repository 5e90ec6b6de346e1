package target

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A deadline is the context of whichever request a worker is serving. It is
// reused, and starts a timer only for a request that has to wait, so a hit
// costs nothing. It must not be kept beyond the request or given to a library.
type deadline struct {
	at        time.Time
	cancelled atomic.Bool

	mu    sync.Mutex // guards the rest against cancel
	armed bool
	timer *time.Timer
	done  chan struct{}
}

// reset begins the next request.
func (d *deadline) reset(at time.Time) {
	d.at = at
	if !d.armed {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.armed = false
	if !d.timer.Stop() {
		d.timer = nil // it closed done
	}
}

// cancel ends this request and every later one. Any goroutine may call it.
func (d *deadline) cancel() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cancelled.Store(true)
	if d.armed && d.timer.Stop() {
		d.timer.Reset(0)
	}
}

func (d *deadline) Deadline() (time.Time, bool) { return d.at, true }

func (d *deadline) Value(any) any { return nil }

func (d *deadline) Err() error {
	switch {
	case d.cancelled.Load():
		return context.Canceled
	case time.Until(d.at) <= 0:
		return context.DeadlineExceeded
	}
	return nil
}

func (d *deadline) Done() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.armed {
		return d.done
	}
	d.armed = true
	left := time.Until(d.at)
	if d.cancelled.Load() {
		left = 0
	}
	if d.timer != nil {
		d.timer.Reset(left)
		return d.done
	}
	done := make(chan struct{})
	d.done, d.timer = done, time.AfterFunc(left, func() { close(done) })
	return done
}
