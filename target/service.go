package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cachedrill/cachedrill/record"
)

// Config is everything that a Service needs. It survives JSON, except for Backends.Redis.
type Config struct {
	Settings
	Backends Backends
	Seed     uint64
	// Timeout bounds each HTTP request and each background refresh; 1s if 0.
	Timeout time.Duration
	// Queue is how many requests may wait for a worker, over all instances; 65,536 if 0.
	Queue int
	// Later are mitigations that are made ready, and stay off until Enable.
	Later Mitigations
}

// possible is every mitigation that is on or may be switched on.
func (c Config) possible() Mitigations { return c.Mitigations.with(c.Later, MitigationNames()...) }

// A Service is the product service: its instances, and the database they share.
type Service struct {
	config  Config
	catalog *Catalog
	db      *database
	counts  counters
	dice    dice
	life    context.Context
	end     context.CancelFunc

	// inserted holds every ID written that was not in the catalogue. Nothing in
	// Redis may deny such a product: a null marker can be stored after the
	// insert's delete, or outlast it in an outage or on a promoted replica.
	inserted *filter
	absent   absentCounts
	snapshot *snapshot
	holders  atomic.Int64 // of the mutex, so far
	owed     atomic.Bool  // whether the outbox may hold deletes

	queuesMu sync.Mutex
	queues   []func() int // the length of each of its Servers' queues

	instances atomic.Pointer[[]*instance] // nil while down
	mu        sync.Mutex                  // orders Enable, Restart and Close, and guards on
	on        Mitigations
}

// New returns a service that is ready: connections open, Bloom filter loaded
// and snapshot written. ctx bounds only the start.
func New(ctx context.Context, c Config) (*Service, error) {
	if min(c.Service.Instances, c.Service.Workers, c.Database.Connections) < 1 {
		return nil, errors.New("the service needs at least one instance, worker and database connection")
	}
	c.Timeout, c.Queue = cmp.Or(c.Timeout, time.Second), cmp.Or(c.Queue, 1<<16)
	t, err := c.Backends.openTables(c.Database.Connections)
	if err != nil {
		return nil, err
	}
	s := &Service{
		config: c, catalog: NewCatalog(c.Data), on: c.Mitigations, dice: dice{seed: ^c.Seed},
		counts:   counters{all: map[record.Metric]*counter{}},
		inserted: newFilter(newGeometry(1_000_000, 0.01, 0)),
	}
	s.counts.of(record.Served)
	s.life, s.end = context.WithCancel(context.Background())
	s.db = newDatabase(s.life, t, c.Database, s.catalog, &s.counts)
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start the service: %w", err), s.Close())
	}
	return s, nil
}

func (s *Service) open(ctx context.Context) (err error) {
	if err := s.db.connect(ctx); err != nil {
		return err
	}
	if err := s.db.scan(ctx, s.catalog.products+1, MaxID, func(id ID, _ int64) { s.inserted.add(id) }); err != nil {
		return err
	}
	if f := s.config.possible().Fallback; f != nil {
		if s.snapshot, err = writeSnapshot(ctx, s, f.Snapshot); err != nil {
			return fmt.Errorf("write the fallback snapshot: %w", err)
		}
	}
	if err := s.start(); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, in := range s.running() {
		group.Go(func() error { return in.redis.connect(ctx) })
		for _, load := range in.loads {
			group.Go(func() error { return load(ctx) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	s.warmAtStart()
	return nil
}

// start makes cold instances and lets requests and announcements reach them.
// Their loads must come after it, or a write could slip between the two.
func (s *Service) start() error {
	instances := make([]*instance, s.config.Service.Instances)
	for i := range instances {
		var err error
		if instances[i], err = newInstance(s, i == 0); err != nil {
			return err
		}
	}
	s.instances.Store(&instances)
	return nil
}

func (s *Service) running() []*instance {
	if instances := s.instances.Load(); instances != nil {
		return *instances
	}
	return nil
}

func (s *Service) stop() {
	instances := s.running()
	s.instances.Store(nil)
	for _, in := range instances {
		in.close()
	}
}

// path returns the n-th instance's path, or nil while the service is down.
func (s *Service) path(n int) *path {
	if instances := s.running(); instances != nil {
		return instances[n].path.Load()
	}
	return nil
}

// serve answers one request on the n-th instance.
func (s *Service) serve(ctx context.Context, n int, id ID, write bool) (Product, error) {
	p := s.path(n)
	if p == nil {
		return Product{}, ErrDown
	}
	if write {
		return p.write(ctx, id)
	}
	return p.read.Product(ctx, id)
}

// announce tells every instance that a product changed, and returns when all
// have heard. It stands for a broadcast that is acknowledged; Redis Pub/Sub,
// which drops messages, could not keep a new product from being a 404.
func (s *Service) announce(id ID) {
	for _, in := range s.running() {
		in.written(id)
	}
}

// Close stops the service. Close its Servers first.
func (s *Service) Close() error {
	s.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
	return errors.Join(s.snapshot.close(), s.db.Close())
}

// Counts returns the counters since New. Those of layers never on are absent.
func (s *Service) Counts() map[record.Metric]int64 { return s.counts.read() }

// QueueLength is how many requests wait for a worker.
func (s *Service) QueueLength() (n int) {
	s.queuesMu.Lock()
	defer s.queuesMu.Unlock()
	for _, length := range s.queues {
		n += length()
	}
	return n
}

// Expire acts as if the products' TTLs in Redis ran out now. Local copies stay.
func (s *Service) Expire(ctx context.Context, ids []ID) error {
	p := s.path(0)
	if p == nil {
		return ErrDown
	}
	return p.cache.expire(ctx, ids)
}

// Enable switches on one of Config.Later. Requests under way finish on the
// path they began on, and the other mitigations keep their state.
func (s *Service) Enable(_ context.Context, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.on.Names(), name) {
		return nil
	}
	if later := s.config.Later.Names(); !slices.Contains(later, name) {
		return fmt.Errorf("enable %q: the service was started ready to enable %s", name, cmp.Or(strings.Join(later, ", "), "nothing"))
	}
	warmed := s.on.Warmup != nil
	s.on = s.on.with(s.config.Later, name)
	for _, in := range s.running() {
		in.path.Store(newPath(in, s.on))
	}
	if !warmed {
		s.warmAtStart()
	}
	return nil
}

// Restart refuses requests for down, or until ctx ends, and then serves them
// from new instances whose local caches are cold and whose filters are loading.
func (s *Service) Restart(ctx context.Context, down time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	timer := time.NewTimer(down)
	defer timer.Stop()
	s.stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	case <-s.life.Done():
	}
	if s.life.Err() != nil {
		return ErrDown
	}
	if err := s.start(); err != nil {
		return fmt.Errorf("restart the service: %w", err)
	}
	for _, in := range s.running() {
		for _, load := range in.loads {
			in.insist(load)
		}
	}
	s.warmAtStart()
	return nil
}
