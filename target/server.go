package target

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/catalog"
)

var (
	// ErrQueueFull refuses a request for which there is no room to wait.
	ErrQueueFull = errors.New("every worker is busy and the queue is full")
	// ErrDown refuses a request while the service restarts or after it closed.
	ErrDown = cache.ErrDown
)

// A Call is one request. Tag is the caller's own handle on it, and comes back with the reply.
type Call[T any] struct {
	ID       catalog.ID
	Write    bool
	Deadline time.Time
	Tag      T
}

// A Server is the service's bounded workers and queue, one set for each
// instance. When its workers all wait for the database, cached reads wait too.
type Server[T any] struct {
	// ClientOf, if set before the first call, gives a context that ends when a call's client hangs up.
	ClientOf func(tag T) context.Context

	service   *Service
	reply     func(Call[T], catalog.Product, error)
	served    *atomic.Int64
	submitted atomic.Uint64 // calls so far, which go to each instance in turn
	pools     []*workerPool[T]
}

// NewServer returns a server that calls reply exactly once for every call,
// from any goroutine, Submit's included. reply must not block.
func NewServer[T any](s *Service, reply func(Call[T], catalog.Product, error)) *Server[T] {
	server := &Server[T]{service: s, reply: reply, served: s.counts.Of(record.Served)}
	instances := s.config.Service.Instances
	maxQueue := max(s.config.Queue/instances, 1)
	s.queuesMu.Lock()
	defer s.queuesMu.Unlock()
	for i := range instances {
		pool := &workerPool[T]{server: server, instance: i, maxWorkers: s.config.Service.Workers, maxQueue: maxQueue}
		server.pools = append(server.pools, pool)
		s.queueLengths = append(s.queueLengths, pool.queueLength)
	}
	return server
}

// Submit queues the calls and never blocks. It keeps no reference to the slice.
func (s *Server[T]) Submit(calls []Call[T]) {
	s.served.Add(int64(len(calls)))
	before := s.submitted.Add(uint64(len(calls))) - uint64(len(calls))
	// Each pool gets every stride-th call, and is locked once for all of them.
	stride := len(s.pools)
	for first := range min(stride, len(calls)) {
		pool := s.pools[(before+uint64(first))%uint64(stride)]
		firstRefused, err := pool.push(calls[first:], stride)
		for i := first + firstRefused; i < len(calls); i += stride {
			s.reply(calls[i], catalog.Product{}, err)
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
