package target

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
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

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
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

// patient is longer than anything that a test waits for.
const patient = 20 * time.Second

// absent is an ID that is valid and not in any catalogue.
const absent ID = 1<<32 + 1

// A rig is a service on miniredis and SQLite, unless a test gives it others.
type rig struct {
	*Service
	t     tester
	redis *miniredis.Miniredis
	down  atomic.Bool
	spy   atomic.Pointer[func(command string, args []string)]
}

// configOf lays YAML over a small, quick service whose timeouts do not trip on a busy machine.
func configOf(t tester, text string) Config {
	t.Helper()
	const base = `{data: {products: 100}, database: {query_time: 0s}, service: {redis: {timeout: 10s}}}`
	small, err := settings.Parse("base", []byte(base))
	must(t, err)
	over, err := settings.Parse("test", []byte(text))
	must(t, err)
	s, err := settings.Decode[Settings](settings.Merge(small, over), "")
	must(t, err)
	return Config{Settings: s, Seed: 1, Timeout: patient}
}

func newRig(t tester, text string) *rig {
	t.Helper()
	return startRig(t, configOf(t, text))
}

func startRig(t tester, c Config) *rig {
	t.Helper()
	r := &rig{t: t}
	if c.Backends.Redis == nil {
		r.redis = miniredis.NewMiniRedis()
		must(t, r.redis.Start())
		t.Cleanup(r.redis.Close)
		r.redis.Server().SetPreHook(r.intercept)
		c.Backends.Redis = &redis.UniversalOptions{Addrs: []string{r.redis.Addr()}}
	}
	if c.Backends.Driver == "" {
		dir, err := os.MkdirTemp("", "target")
		must(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		c.Backends.Driver, c.Backends.DSN = "sqlite", filepath.Join(dir, "db")+"?_pragma=synchronous(off)"
	}
	must(t, LoadDatabase(t.Context(), c.Backends, c.Data))
	must(t, Preload(t.Context(), c.Backends, c.Settings, c.Seed))
	var err error
	r.Service, err = New(t.Context(), c)
	must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func (r *rig) intercept(peer *server.Peer, command string, args ...string) bool {
	if spy := r.spy.Load(); spy != nil {
		(*spy)(command, args)
	}
	down := r.down.Load()
	if down {
		peer.WriteError("ERR down")
	}
	return down
}

// watch records Redis's commands, those of scripts included.
func (r *rig) watch() (seen func() []string) {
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

// A gate holds up answers on their way from the database, after the row was read.
type gate struct {
	held atomic.Int64
	open func()
}

// gate holds the first n queries until the gate is opened.
func (r *rig) gate(n int64) *gate {
	opened := make(chan struct{})
	g := &gate{open: sync.OnceFunc(func() { close(opened) })}
	r.t.Cleanup(g.open)
	for _, in := range r.running() {
		p := in.path.Load()
		next := p.query
		p.query = sourceFunc(func(ctx context.Context, id ID) (Product, error) {
			product, err := next.Product(ctx, id)
			if g.held.Add(1) <= n {
				<-opened
			}
			return product, err
		})
		p.outage = wrap(p.query, p.aroundOutage)
	}
	return g
}

func (r *rig) cache() *cache { return r.running()[0].path.Load().cache }

func (r *rig) key(module string, id ID) string { return r.cache().key(module, id) }

func (r *rig) count(m record.Metric) int64 { return r.Counts()[m] }

func (r *rig) read(instance int, id ID) (Product, error) {
	return r.serve(&deadline{at: time.Now().Add(patient)}, instance, id, false)
}

func (r *rig) write(instance int, id ID) (Product, error) {
	return r.serve(&deadline{at: time.Now().Add(patient)}, instance, id, true)
}

func (r *rig) mustWrite(instance int, id ID) {
	r.t.Helper()
	_, err := r.write(instance, id)
	must(r.t, err)
}

// want reads a product and checks its version; 0 stands for "not found".
func (r *rig) want(instance int, id ID, version int64) {
	r.t.Helper()
	p, err := r.read(instance, id)
	if version == 0 && errors.Is(err, ErrNotFound) {
		return
	}
	if err != nil || p.ID != id || p.Version != version || !r.catalog.Matches(p) {
		r.t.Errorf("instance %d, product %d: got %.40q, %v; want version %d", instance, id, p.Body, err, version)
	}
}

func (r *rig) wantCounts(want map[record.Metric]int64) {
	r.t.Helper()
	for m, n := range want {
		if got, ok := r.Counts()[m]; got != n || !ok {
			r.t.Errorf("%s = %d (reported: %t), want %d", m, got, ok, n)
		}
	}
}

type counts = map[record.Metric]int64

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// eventually waits for something that happens behind a real socket.
func eventually(t tester, what string, happened func() bool) {
	t.Helper()
	for limit := time.Now().Add(patient); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func freePort(t tester) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func startProgram(t testing.TB, dir string, argv ...string) (stop func()) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	must(t, cmd.Start())
	stop = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(stop)
	return stop
}

// A realRedis is a redis-server and a direct client of it.
type realRedis struct {
	*redis.Client
	addr, port string
	kill       func()
}

func startRedis(t testing.TB, port, config string, flags ...string) realRedis {
	testenv.Need(t, "redis-server")
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "conf"), fmt.Appendf(nil, "bind 127.0.0.1\nport %s\n%s\n", port, config), 0o600))
	r := realRedis{addr: "127.0.0.1:" + port, port: port}
	r.kill = startProgram(t, dir, append([]string{"redis-server", filepath.Join(dir, "conf")}, flags...)...)
	backends := Backends{Redis: &redis.UniversalOptions{Addrs: []string{r.addr}}}
	client, err := newRedisClient(backends, RedisClient{Timeout: patient, PoolSize: 4}, 0)
	must(t, err)
	r.Client = client.single
	t.Cleanup(func() { _ = r.Close() })
	eventually(t, "Redis answers", func() bool { return r.Ping(t.Context()).Err() == nil })
	return r
}

func startMariaDB(t testing.TB) (dsn string) {
	testenv.Need(t, "mariadbd")
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "shop"), 0o700))
	port := freePort(t)
	argv := []string{
		"mariadbd", "--no-defaults", "--datadir=" + dir, "--socket=s", "--bind-address=127.0.0.1", "--port=" + port,
		"--skip-grant-tables", "--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=32M",
	}
	if os.Geteuid() == 0 {
		argv = append(argv, "--user=root")
	}
	startProgram(t, dir, argv...)
	dsn = "root@tcp(127.0.0.1:" + port + ")/shop"
	db, err := openMySQL(dsn, "")
	must(t, err)
	defer db.Close()
	eventually(t, "MariaDB answers", func() bool { return db.Ping() == nil })
	return dsn
}

// DropDatabase removes the service's tables.
func DropDatabase(ctx context.Context, b Backends) error {
	return b.withTables("drop", func(t *tables) error { return t.drop(ctx) })
}
