package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cachedrill/cachedrill/internal/splitmix"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

// ErrDown refuses a request while the service restarts or after it closed.
var ErrDown = errors.New("the service is not running")

// A Group is the service's instances in one process. They share the database, and what the drill needs: counters,
// a seed and injected faults. All else goes between them as it would between machines; see changes.go.
type Group struct {
	config  Config
	db      Database
	catalog *catalog.Catalog
	counts  *counter.Set
	rng     splitmix.Rand
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc

	messageLoss atomic.Uint64 // see LoseMessages
	lockHolders lockHolders   // see DrilledMutex

	// snapshotFiles stands for the instances' disks, which outlive a restart. Each reads only its own.
	snapshotFiles []*os.File
	// warmupList stands for a file that is deployed with every instance. It does not change once made.
	warmupList []catalog.ID

	loadBegun atomic.Bool // see BeginLoad
	opened    atomic.Bool // the first start is over

	instances atomic.Pointer[[]*instance] // nil while down
	mu        sync.Mutex                  // orders Enable, Restart and Close, and guards enabled
	enabled   Mitigations
}

// NewGroup returns instances that are ready: connected to Redis, and with all that their mitigations load
// at the start. ctx bounds only that.
func NewGroup(ctx context.Context, c Config, db Database, counts *counter.Set) (*Group, error) {
	if err := c.CheckSize(); err != nil {
		return nil, err
	}
	g := &Group{
		config: c, db: db, catalog: catalog.New(c.Data), counts: counts, enabled: c.Mitigations,
		rng: splitmix.Rand{Seed: ^c.Seed}, // not the sequence that Load draws from

		snapshotFiles: make([]*os.File, c.Instances),
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	if err := g.open(ctx); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Group) open(ctx context.Context) error {
	if err := g.startInstances(); err != nil {
		return err
	}
	// These come first, because the loads can keep every core busy for longer than Redis's timeout.
	for _, in := range g.running() {
		if err := in.redis.ping(ctx); err != nil {
			return err
		}
	}
	tasks, ctx := errgroup.WithContext(ctx)
	for _, in := range g.running() {
		for _, load := range in.onStart {
			tasks.Go(func() error { return load(ctx) })
		}
	}
	if err := tasks.Wait(); err != nil {
		return err
	}
	g.fillLocalCaches()
	g.opened.Store(true)
	g.notifyServing()
	return nil
}

// startInstances makes cold instances and lets requests reach them.
func (g *Group) startInstances() error {
	instances := make([]*instance, g.config.Instances)
	for i := range instances {
		in, err := newInstance(g, i)
		if err != nil {
			return err
		}
		instances[i] = in
	}
	g.instances.Store(&instances)
	return nil
}

func (g *Group) stopInstances() {
	instances := g.running()
	g.instances.Store(nil)
	var closing sync.WaitGroup
	for _, in := range instances {
		closing.Go(in.close)
	}
	closing.Wait()
}

func (g *Group) notifyServing() {
	for _, in := range g.running() {
		for _, hook := range in.path.Load().onServing {
			hook()
		}
	}
}

// running returns the instances, or nil while the service is down.
func (g *Group) running() []*instance {
	if instances := g.instances.Load(); instances != nil {
		return *instances
	}
	return nil
}

// Up reports whether requests are being served.
func (g *Group) Up() bool { return g.running() != nil }

// Serve reads or writes a product on the n-th instance. It does not keep ctx after it returns.
func (g *Group) Serve(ctx context.Context, n int, id catalog.ID, write bool) (catalog.Product, error) {
	instances := g.running()
	if instances == nil {
		return catalog.Product{}, ErrDown
	}
	p := instances[n].path.Load()
	if write {
		return p.write(ctx, id)
	}
	return p.read(ctx, id)
}

// Enable switches on one of Config.Later. Requests under way finish on the
// path they began on, and the other mitigations keep their state.
func (g *Group) Enable(_ context.Context, name string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.enabled.Names(), name) {
		return nil
	}
	if later := g.config.Later.Names(); !slices.Contains(later, name) {
		ready := cmp.Or(strings.Join(later, ", "), "nothing")
		return fmt.Errorf("enable %q: the service was started ready to enable %s", name, ready)
	}
	g.enabled = g.enabled.with(g.config.Later, name)
	for _, in := range g.running() {
		in.path.Store(newPath(in, g.enabled))
	}
	g.notifyServing()
	return nil
}

// Restart refuses requests for down, or until ctx ends, and then serves them
// from new instances whose local caches are cold and whose filters are loading.
func (g *Group) Restart(ctx context.Context, down time.Duration) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	timer := time.NewTimer(down)
	defer timer.Stop()
	g.stopInstances()
	select {
	case <-timer.C:
	case <-ctx.Done():
	case <-g.ctx.Done():
	}
	if g.ctx.Err() != nil {
		return ErrDown
	}
	if err := g.startInstances(); err != nil {
		return fmt.Errorf("restart the service: %w", err)
	}
	for _, in := range g.running() {
		for _, load := range in.onStart {
			in.retryInBackground(load)
		}
	}
	g.notifyServing()
	return nil
}

// Close stops the instances and waits for their background tasks.
func (g *Group) Close() {
	g.cancel()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopInstances()
}
