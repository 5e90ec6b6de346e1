package target

import (
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/fifo"
)

// A workerPool serves one instance. A worker wakes another only when it leaves
// calls behind and none is already waking: one worker streams through hits
// without parking, and a second is always on its way in case the first blocks.
type workerPool[T any] struct {
	server   *Server[T]
	instance int
	workers  int
	room     int // in the queue
	running  sync.WaitGroup

	mu     sync.Mutex
	queue  fifo.Queue[Call[T]]
	busy   int // calls taken from the queue and not yet answered; at most workers
	ahead  readAhead[T]
	all    []*worker
	idle   []*worker // a stack, so that the warmest goes first
	waking bool
	closed bool
}

type worker struct {
	ctx     deadline
	wake    chan struct{}
	yielded bool // see readAhead
}

// push queues every stride-th call, and returns the index of the first refused, and why.
func (p *workerPool[T]) push(calls []Call[T], stride int) (refused int, err error) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return 0, ErrDown
	}
	for ; refused < len(calls) && p.queue.Len() < p.room; refused += stride {
		p.queue.Push(calls[refused])
	}
	p.unlockAndWake()
	return refused, ErrQueueFull
}

func (p *workerPool[T]) hasWork() bool {
	return p.ahead.replied.Len() > 0 || p.queue.Len() > 0 && p.busy < p.workers
}

func (p *workerPool[T]) unlockAndWake() {
	var next *worker
	if !p.waking && !p.closed && p.hasWork() {
		if last := len(p.idle) - 1; last >= 0 {
			next, p.idle, p.waking = p.idle[last], p.idle[:last], true
		} else if len(p.all) < p.workers {
			w := &worker{wake: make(chan struct{}, 1)}
			p.all, p.waking = append(p.all, w), true
			p.running.Go(func() { p.work(w) })
		}
	}
	p.mu.Unlock()
	if next != nil {
		next.wake <- struct{}{}
	}
}

func (p *workerPool[T]) work(w *worker) {
	for {
		p.mu.Lock()
		p.waking = false
		for p.hasWork() {
			var next job[T]
			switch {
			case p.ahead.replied.Len() > 0:
				next = p.ahead.replied.Pop()
			case p.readAhead(w):
				continue
			default:
				next.Call = p.queue.Pop()
				p.busy++
			}
			p.unlockAndWake()
			p.serve(&w.ctx, &next)
			p.mu.Lock()
			p.busy--
		}
		closed := p.closed
		if !closed {
			p.idle = append(p.idle, w)
		}
		p.mu.Unlock()
		w.ctx.reset(time.Time{})
		if closed {
			return
		}
		<-w.wake
	}
}

func (p *workerPool[T]) serve(ctx *deadline, j *job[T]) {
	ctx.reset(j.Deadline)
	var product Product
	var err error
	if j.reply != nil {
		product, err = j.path.follow(ctx, j.ID, j.reply)
	} else {
		product, err = p.server.service.serve(ctx, p.instance, j.ID, j.Write)
	}
	p.server.reply(j.Call, product, err)
}

func (p *workerPool[T]) length() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.Len()
}

func (p *workerPool[T]) close() {
	p.mu.Lock()
	left := p.queue
	p.closed, p.queue = true, fifo.Queue[Call[T]]{}
	for _, w := range p.all {
		w.ctx.cancel()
	}
	for _, w := range p.idle {
		w.wake <- struct{}{}
	}
	p.idle = nil
	p.mu.Unlock()
	for left.Len() > 0 {
		p.server.reply(left.Pop(), Product{}, ErrDown)
	}
}
