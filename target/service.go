package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/db"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

// A Service is the product service: its instances, and the database they share. The Group gives it the
// methods that faults and admin calls use: Expire, Enable, Restart and Warm.
type Service struct {
	*cache.Group
	config Config
	db     *db.DB
	counts counter.Set

	queuesMu     sync.Mutex
	queueLengths []func() int // of each worker pool of each of its Servers
}

// New returns a service that is ready: connections open, Bloom filter loaded
// and snapshots written. ctx bounds only the start.
func New(ctx context.Context, c Config) (*Service, error) {
	if min(c.Service.Instances, c.Service.Workers, c.Database.Connections) < 1 {
		return nil, errors.New("the service needs at least one instance, worker and database connection")
	}
	c.Timeout, c.Queue = cmp.Or(c.Timeout, time.Second), cmp.Or(c.Queue, 1<<16)
	s := &Service{config: c}
	s.counts.Of(record.Served) // reported before there is a Server
	var err error
	s.db, err = db.Open(ctx, c.Backends.dbLocation(), c.Database, catalog.New(c.Data), &s.counts)
	if err != nil {
		return nil, fmt.Errorf("start the service: %w", err)
	}
	s.db.ReserveConnections(c.cacheConfig().ChangeLogConnections())
	s.Group, err = cache.NewGroup(ctx, c.cacheConfig(), s.db, &s.counts)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the service: %w", err), s.db.Close())
	}
	return s, nil
}

// Close stops the service. Close its Servers first.
func (s *Service) Close() error {
	s.db.CancelQueries() // first, since the instances wait for tasks that may be in a query
	s.Group.Close()
	return s.db.Close()
}

// Config returns what the service was made from, with the defaults filled in.
func (s *Service) Config() Config { return s.config }

// Counts returns the counters since New. Those of layers never on are absent.
func (s *Service) Counts() map[record.Metric]int64 { return s.counts.Read() }

// QueueLength is how many requests wait for a worker.
func (s *Service) QueueLength() (n int) {
	s.queuesMu.Lock()
	defer s.queuesMu.Unlock()
	for _, length := range s.queueLengths {
		n += length()
	}
	return n
}

// ImpairDatabase announces a fault on the way to the database that lasts for d.
// Meanwhile, what the fault adds to a query comes on top of the query time.
func (s *Service) ImpairDatabase(_ context.Context, d time.Duration) error {
	s.db.Impair(d)
	return nil
}
