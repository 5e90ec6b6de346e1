package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"
	_ "modernc.org/sqlite"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/db"
	"github.com/cachedrill/cachedrill/target/internal/counter"
	"github.com/cachedrill/cachedrill/units"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
}

// longWait is longer than anything that a test waits for.
const longWait = 20 * time.Second

// absent is an ID that is valid and not in any catalogue.
const absent catalog.ID = 1<<32 + 1

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// eventually waits for something that happens behind a real socket.
func eventually(t tester, what string, happened func() bool) {
	t.Helper()
	for limit := time.Now().Add(longWait); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type counts = map[record.Metric]int64

// testSettings are the part of a scenario that reaches this package.
type testSettings struct {
	Data     catalog.Data `yaml:"data"`
	Database db.Settings  `yaml:"database"`
	Service  struct {
		Instances int            `yaml:"instances" default:"1"`
		Workers   int            `yaml:"workers" default:"2048"`
		LateFill  bool           `yaml:"late_fill" default:"true"`
		Redis     ClientSettings `yaml:"redis"`
		Changes   ChangeSettings `yaml:"changes"`
	} `yaml:"service"`
	Cache struct {
		TTL     time.Duration `yaml:"ttl" default:"1h"`
		Preload int           `yaml:"preload" default:"1000000"`
	} `yaml:"cache"`
	Mitigations Mitigations `yaml:"mitigations"`
}

type testConfig struct {
	Config
	database db.Settings
	preload  units.Count
}

// configOf lays YAML over a small, quick service whose timeouts do not trip on a busy machine.
func configOf(t tester, text string) testConfig {
	t.Helper()
	const base = `{data: {products: 100}, database: {query_time: 0s}, 
		service: {redis: {timeout: 10s}, changes: {poll: 10ms, lease: 1m}}}`
	small, err := settings.Parse("base", []byte(base))
	must(t, err)
	over, err := settings.Parse("test", []byte(text))
	must(t, err)
	s, err := settings.Decode[testSettings](settings.Merge(small, over), "")
	must(t, err)
	c := Config{
		Mitigations: s.Mitigations, Data: s.Data, Instances: s.Service.Instances, LateFill: s.Service.LateFill,
		Client: s.Service.Redis, TTL: s.Cache.TTL, QueryTime: s.Database.QueryTime, Seed: 1, Timeout: longWait,
		Changes: s.Service.Changes,
		Workers: s.Service.Workers,
	}
	return testConfig{c, s.Database, min(units.Count(s.Cache.Preload), s.Data.Products)}
}

// A fixture is a Group on miniredis and SQLite.
type fixture struct {
	*Group
	t        tester
	redis    *miniredis.Miniredis
	database *gatedDB
	down     atomic.Bool // whether Redis answers every command with an error
	spy      atomic.Pointer[func(command string, args []string)]
}

func newFixture(t tester, text string) *fixture {
	t.Helper()
	return startFixture(t, configOf(t, text))
}

func startFixture(t tester, c testConfig) *fixture {
	t.Helper()
	r := &fixture{t: t, redis: miniredis.NewMiniRedis()}
	must(t, r.redis.Start())
	t.Cleanup(r.redis.Close)
	r.redis.Server().SetPreHook(r.intercept)
	c.Redis = &redis.UniversalOptions{Addrs: []string{r.redis.Addr()}}
	_, err := Load(t.Context(), c.Config, Bulk{Top: c.preload, WarmedAt: time.Now(), RebuildTime: c.QueryTime})
	must(t, err)

	dir, err := os.MkdirTemp("", "cache")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	at := db.Location{Driver: "sqlite", DSN: filepath.Join(dir, "db") + "?_pragma=synchronous(off)"}
	must(t, db.Load(t.Context(), at, c.Data))
	counts := new(counter.Set)
	database, err := db.Open(t.Context(), at, c.database, catalog.New(c.Data), counts)
	must(t, err)
	r.database = &gatedDB{DB: database}

	r.Group, err = NewGroup(t.Context(), c.Config, r.database, counts)
	must(t, err)
	t.Cleanup(func() {
		_ = database.Close()
		r.Close()
	})
	return r
}

func (r *fixture) intercept(peer *server.Peer, command string, args ...string) bool {
	if spy := r.spy.Load(); spy != nil {
		(*spy)(command, args)
	}
	down := r.down.Load()
	if down {
		peer.WriteError("ERR down")
	}
	return down
}

// recordCommands records Redis's commands, those of scripts included.
func (r *fixture) recordCommands() (seen func() []string) {
	var mu sync.Mutex
	var commands []string
	spy := func(command string, args []string) {
		mu.Lock()
		defer mu.Unlock()
		commands = append(commands, strings.ToLower(command+" "+strings.Join(args, " ")))
	}
	r.spy.Store(&spy)
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return commands
	}
}

// A gate holds up the first so many callers until it is opened. A nil gate holds none.
type gate struct {
	limit  int64
	held   atomic.Int64 // callers so far
	opened chan struct{}
	open   func()
}

func newGate(t tester, limit int64) *gate {
	g := &gate{limit: limit, opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.open)
	return g
}

func (g *gate) pass() {
	if g == nil {
		return
	}
	if nth := g.held.Add(1); nth <= g.limit {
		<-g.opened
	}
}

// A gatedDB can hold up answers after their row was read, and scans and drains of the outbox before they begin.
type gatedDB struct {
	*db.DB
	answers, scans, drains atomic.Pointer[gate]
}

func (d *gatedDB) Product(ctx context.Context, id catalog.ID) (catalog.Product, error) {
	defer d.answers.Load().pass()
	return d.DB.Product(ctx, id)
}

func (d *gatedDB) Scan(ctx context.Context, first, last catalog.ID, visit func(catalog.ID, int64)) error {
	d.scans.Load().pass()
	return d.DB.Scan(ctx, first, last, visit)
}

func (d *gatedDB) DrainOutbox(ctx context.Context, handle func(map[catalog.ID]bool) error) error {
	return d.DB.DrainOutbox(ctx, func(ids map[catalog.ID]bool) error {
		d.drains.Load().pass()
		return handle(ids)
	})
}

// gate holds the answers of the next n queries until the gate is opened.
func (r *fixture) gate(n int64) *gate {
	g := newGate(r.t, n)
	r.database.answers.Store(g)
	return g
}

func (r *fixture) store() *store { return r.running()[0].path.Load().store }

func (r *fixture) productKey(id catalog.ID) string { return r.store().key("product", id, "") }

// lockKey is the key of product 1's rebuild lock.
func (r *fixture) lockKey() string { return r.store().key("lock", 1, "") }

func (r *fixture) count(m record.Metric) int64 { return r.counts.Read()[m] }

func (r *fixture) serve(instance int, id catalog.ID, write bool) (catalog.Product, error) {
	ctx, cancel := context.WithTimeout(context.Background(), longWait)
	defer cancel()
	return r.Serve(ctx, instance, id, write)
}

func (r *fixture) read(instance int, id catalog.ID) (catalog.Product, error) {
	return r.serve(instance, id, false)
}

func (r *fixture) write(instance int, id catalog.ID) (catalog.Product, error) {
	return r.serve(instance, id, true)
}

func (r *fixture) mustWrite(instance int, id catalog.ID) {
	r.t.Helper()
	_, err := r.write(instance, id)
	must(r.t, err)
}

// want reads a product and checks its version; 0 stands for "not found".
func (r *fixture) want(instance int, id catalog.ID, version int64) {
	r.t.Helper()
	p, err := r.read(instance, id)
	if version == 0 && errors.Is(err, catalog.ErrNotFound) {
		return
	}
	if err != nil || p.ID != id || p.Version != version || !r.catalog.Matches(p) {
		r.t.Errorf("instance %d, product %d: got %.40q, %v; want version %d", instance, id, p.Body, err, version)
	}
}

func (r *fixture) wantCounts(want map[record.Metric]int64) {
	r.t.Helper()
	for m, n := range want {
		if got, ok := r.counts.Read()[m]; got != n || !ok {
			r.t.Errorf("%s = %d (reported: %t), want %d", m, got, ok, n)
		}
	}
}

// readTogether starts n reads of one product, spread over the instances.
func (r *fixture) readTogether(n int, id catalog.ID, version int64) *sync.WaitGroup {
	var reads sync.WaitGroup
	for i := range n {
		reads.Go(func() { r.want(i%r.config.Instances, id, version) })
	}
	return &reads
}
