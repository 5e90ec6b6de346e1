package target

import (
	"sync"
	"time"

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
// A backlog sets a worker going on every core. If they took one call at a time, the queue's lock would move
// between cores for each, the pool would be slower with a backlog than without, and the backlog would never
// drain. So a worker takes a chunk of calls, and gives the rest of it back before it waits for anything.
//
// Invariants, under mu:
//   - If the queue holds a call, a worker is waking or all maxWorkers are busy. A worker that waits holds no
//     chunk; see cache.BeforeWait. So no call waits behind a blocked worker while another could serve it.
//   - At most one worker is waking: signalled or started, and not yet holding mu.
//   - A worker on the idle stack has an empty wake channel, so signalling it never blocks.
//   - Every call that is queued gets exactly one reply, from a worker.
type workerPool[T any] struct {
	server               *Server[T]
	instance             int
	maxWorkers, maxQueue int
	running              sync.WaitGroup

	mu      sync.Mutex
	queue   callQueue[T]
	workers []*worker[T] // started as they are needed
	idle    []*worker[T] // a stack, so that the one most likely to be in the CPU's cache goes first
	waking  bool
	closed  bool
}

type worker[T any] struct {
	ctx  requestContext
	wake chan struct{}

	// Only the worker's own goroutine uses the rest.
	chunk  *chunk[T] // the calls that it has taken, or nil
	waited bool      // whether its last call had to wait
}

// push queues every stride-th call. It returns the index of the first that it
// refused and why, or an index past the end if it took them all.
func (p *workerPool[T]) push(calls []Call[T], stride int) (next int, err error) {
	p.mu.Lock()
	defer p.unlockAndWake()
	if p.closed {
		return 0, ErrDown
	}
	for ; next < len(calls) && p.queue.len < p.maxQueue; next += stride {
		p.queue.push(&calls[next])
	}
	return next, ErrQueueFull
}

// unlockAndWake unlocks mu, having made sure that a worker is on its way to any call that is queued.
func (p *workerPool[T]) unlockAndWake() {
	var woken *worker[T]
	if !p.waking && p.queue.len > 0 {
		if last := len(p.idle) - 1; last >= 0 {
			woken, p.idle, p.waking = p.idle[last], p.idle[:last], true
		} else if len(p.workers) < p.maxWorkers && !p.closed {
			p.startWorker()
		}
	}
	p.mu.Unlock()
	if woken != nil {
		woken.wake <- struct{}{}
	}
}

// startWorker needs mu.
func (p *workerPool[T]) startWorker() {
	w := &worker[T]{wake: make(chan struct{}, 1)}
	w.ctx.beforeWait = func() { p.beforeWait(w) }
	p.workers, p.waking = append(p.workers, w), true
	p.running.Go(func() { p.work(w) })
}

// beforeWait passes on the calls that a worker holds behind the one that is about to wait.
func (p *workerPool[T]) beforeWait(w *worker[T]) {
	w.waited = true
	if w.chunk != nil && w.chunk.len() > 0 {
		p.mu.Lock()
		p.giveBack(w)
		p.unlockAndWake()
	}
}

// giveBack returns a worker's chunk, if it has one, to the queue. It needs mu.
func (p *workerPool[T]) giveBack(w *worker[T]) {
	if w.chunk != nil {
		p.queue.giveBack(w.chunk)
		w.chunk = nil
	}
}

func (p *workerPool[T]) work(w *worker[T]) {
	for {
		p.mu.Lock()
		p.waking = false
		for p.queue.len > 0 {
			w.chunk = p.queue.take()
			call := w.chunk.pop()
			if w.waited {
				p.giveBack(w) // this call will probably wait too, and giving back then would take the lock again
			}
			p.unlockAndWake()
			p.serve(w, call)
			for w.chunk != nil && w.chunk.len() > 0 {
				p.serve(w, w.chunk.pop())
			}
			p.mu.Lock()
			p.giveBack(w)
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

func (p *workerPool[T]) serve(w *worker[T], call Call[T]) {
	if w.ctx.cancelled.Load() {
		p.server.reply(call, catalog.Product{}, ErrDown)
		return
	}
	w.waited = false
	w.ctx.reset(call.Deadline)
	if clientOf := p.server.ClientOf; clientOf != nil {
		w.ctx.client = clientOf(call.Tag)
	}
	product, err := p.server.service.Serve(&w.ctx, p.instance, call.ID, call.Write)
	p.server.reply(call, product, err)
}

func (p *workerPool[T]) queueLength() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.len
}

// close cancels the calls that are being served. The workers then refuse those that are queued, and exit.
func (p *workerPool[T]) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, w := range p.workers {
		w.ctx.cancel()
	}
	for _, w := range p.idle {
		w.wake <- struct{}{}
	}
	p.idle = nil
}
