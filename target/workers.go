package target

import (
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/fifo"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// A workerPool is one instance's request threads: at most maxWorkers calls are served at once, and the others
// wait in a first-in, first-out queue. That bound is what lets a slow database take cached reads down with it.
//
// Goroutines reading from a channel would do the same, but each call would wake one, which costs more than a
// local cache hit does. Here a worker takes calls until the queue is empty, and wakes one other only when it
// leaves calls behind and none is waking already. So one worker streams through hits without parking, and when
// workers block on Redis or the database, each wakes the next, up to the bound.
//
// Invariants, under mu:
//   - If the queue holds a call, a worker is waking or all maxWorkers are busy. So no call waits behind a
//     blocked worker while another could serve it.
//   - At most one worker is waking: signalled or started, and not yet holding mu.
//   - A worker on the idle stack has an empty wake channel, so signalling it never blocks.
//   - Every call that is queued gets exactly one reply, from a worker or from close.
type workerPool[T any] struct {
	server               *Server[T]
	instance             int
	maxWorkers, maxQueue int
	running              sync.WaitGroup

	mu      sync.Mutex
	queue   fifo.Queue[Call[T]]
	workers []*worker // started as they are needed
	idle    []*worker // a stack, so that the one most likely to be in the CPU's cache goes first
	waking  bool
	closed  bool
}

type worker struct {
	ctx  requestContext
	wake chan struct{}
}

// push queues every stride-th call. It returns the index of the first that it
// refused and why, or an index past the end if it took them all.
func (p *workerPool[T]) push(calls []Call[T], stride int) (next int, err error) {
	p.mu.Lock()
	defer p.unlockAndWake()
	if p.closed {
		return 0, ErrDown
	}
	for ; next < len(calls) && p.queue.Len() < p.maxQueue; next += stride {
		p.queue.Push(calls[next])
	}
	return next, ErrQueueFull
}

// unlockAndWake unlocks mu, having made sure that a worker is on its way to any call that is queued.
func (p *workerPool[T]) unlockAndWake() {
	var woken *worker
	if !p.waking && p.queue.Len() > 0 {
		if last := len(p.idle) - 1; last >= 0 {
			woken, p.idle, p.waking = p.idle[last], p.idle[:last], true
		} else if len(p.workers) < p.maxWorkers {
			w := &worker{wake: make(chan struct{}, 1)}
			p.workers, p.waking = append(p.workers, w), true
			p.running.Go(func() { p.work(w) })
		}
	}
	p.mu.Unlock()
	if woken != nil {
		woken.wake <- struct{}{}
	}
}

func (p *workerPool[T]) work(w *worker) {
	for {
		p.mu.Lock()
		p.waking = false
		for p.queue.Len() > 0 {
			call := p.queue.Pop()
			p.unlockAndWake()
			w.ctx.reset(call.Deadline)
			product, err := p.server.service.Serve(&w.ctx, p.instance, call.ID, call.Write)
			p.server.reply(call, product, err)
			p.mu.Lock()
		}
		closed := p.closed
		if !closed {
			p.idle = append(p.idle, w)
		}
		p.mu.Unlock()
		w.ctx.reset(time.Time{}) // stops the last request's timer
		if closed {
			return
		}
		<-w.wake
	}
}

func (p *workerPool[T]) queueLength() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.Len()
}

// close refuses the calls that are queued, and cancels those that are being served.
func (p *workerPool[T]) close() {
	p.mu.Lock()
	unserved := p.queue
	p.closed, p.queue = true, fifo.Queue[Call[T]]{}
	for _, w := range p.workers {
		w.ctx.cancel()
	}
	for _, w := range p.idle {
		w.wake <- struct{}{}
	}
	p.idle = nil
	p.mu.Unlock()
	for unserved.Len() > 0 {
		p.server.reply(unserved.Pop(), catalog.Product{}, ErrDown)
	}
}
