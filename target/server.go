package target

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A Call is one request. Tag comes back with its reply.
type Call[T any] struct {
	ID       ID
	Write    bool
	Deadline time.Time
	Tag      T
}

// A Server is the service's bounded workers and queue, one set for each
// instance. When its workers all wait for the database, cached reads wait too.
type Server[T any] struct {
	service *Service
	reply   func(Call[T], Product, error)
	served  *atomic.Int64
	turn    atomic.Uint64 // calls so far, which go to each instance in turn
	pools   []*workerPool[T]
}

// NewServer returns a server that calls reply exactly once for every call,
// from any goroutine, Submit's included. reply must not block.
func NewServer[T any](s *Service, reply func(Call[T], Product, error)) *Server[T] {
	server := &Server[T]{service: s, reply: reply, served: s.counts.of(record.Served)}
	instances := s.config.Service.Instances
	s.queuesMu.Lock()
	defer s.queuesMu.Unlock()
	for i := range instances {
		pool := &workerPool[T]{server: server, instance: i, room: max(s.config.Queue/instances, 1)}
		server.pools, s.queues = append(server.pools, pool), append(s.queues, pool.length)
	}
	return server
}

// Submit queues the calls and never blocks. It keeps no reference to the slice.
func (s *Server[T]) Submit(calls []Call[T]) {
	s.served.Add(int64(len(calls)))
	stride := len(s.pools)
	turn := s.turn.Add(uint64(len(calls))) - uint64(len(calls))
	for first := range min(stride, len(calls)) {
		refused, err := s.pools[(turn+uint64(first))%uint64(stride)].push(calls[first:], stride)
		for i := first + refused; i < len(calls); i += stride {
			s.reply(calls[i], Product{}, err)
		}
	}
}

// Close refuses the calls that are queued, cuts short those that wait, and
// returns when every call has had its reply.
func (s *Server[T]) Close() {
	for _, pool := range s.pools {
		pool.close()
	}
	for _, pool := range s.pools {
		pool.running.Wait()
	}
}

// A workerPool serves one instance. A worker wakes another only when it leaves
// calls behind and none is already waking: one worker streams through hits
// without parking, and a second is always on its way in case the first blocks.
type workerPool[T any] struct {
	server   *Server[T]
	instance int
	room     int
	running  sync.WaitGroup

	mu     sync.Mutex
	queue  ring[Call[T]]
	all    []*worker
	idle   []*worker // a stack, so that the warmest goes first
	waking bool
	closed bool
}

type worker struct {
	ctx  deadline
	wake chan struct{}
}

// push queues every stride-th call, and returns the index of the first refused, and why.
func (p *workerPool[T]) push(calls []Call[T], stride int) (refused int, err error) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return 0, ErrDown
	}
	for ; refused < len(calls) && p.queue.length < p.room; refused += stride {
		p.queue.push(calls[refused])
	}
	p.unlockAndWake()
	return refused, ErrQueueFull
}

func (p *workerPool[T]) unlockAndWake() {
	var next *worker
	if p.queue.length > 0 && !p.waking && !p.closed {
		if last := len(p.idle) - 1; last >= 0 {
			next, p.idle, p.waking = p.idle[last], p.idle[:last], true
		} else if len(p.all) < p.server.service.config.Service.Workers {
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
		for p.queue.length > 0 && !p.closed {
			call := p.queue.pop()
			p.unlockAndWake()
			w.ctx.reset(call.Deadline)
			product, err := p.server.service.serve(&w.ctx, p.instance, call.ID, call.Write)
			p.server.reply(call, product, err)
			p.mu.Lock()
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

func (p *workerPool[T]) length() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.length
}

func (p *workerPool[T]) close() {
	p.mu.Lock()
	left := p.queue
	p.closed, p.queue = true, ring[Call[T]]{}
	for _, w := range p.all {
		w.ctx.cancel()
	}
	for _, w := range p.idle {
		w.wake <- struct{}{}
	}
	p.idle = nil
	p.mu.Unlock()
	for left.length > 0 {
		p.server.reply(left.pop(), Product{}, ErrDown)
	}
}
