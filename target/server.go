package target

import (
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
		pool := &workerPool[T]{server: server, instance: i, workers: s.config.Service.Workers, room: max(s.config.Queue/instances, 1)}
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
