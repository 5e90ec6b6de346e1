package httpapi

import (
	"database/sql"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"
	_ "modernc.org/sqlite"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/catalog"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

// longWait is longer than anything that a test waits for.
const longWait = 20 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// eventually waits for something that happens behind a real socket.
func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for limit := time.Now().Add(longWait); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type counts = map[record.Metric]int64

// configOf lays YAML over a small, quick service whose timeouts do not trip on a busy machine.
func configOf(t testing.TB, text string) target.Config {
	t.Helper()
	const base = `{data: {products: 100}, database: {query_time: 0s}, service: {redis: {timeout: 10s}}}`
	small, err := settings.Parse("base", []byte(base))
	must(t, err)
	over, err := settings.Parse("test", []byte(text))
	must(t, err)
	s, err := settings.Decode[target.Settings](settings.Merge(small, over), "")
	must(t, err)
	return target.Config{Settings: s, Seed: 1, Timeout: longWait}
}

// A fixture is a service on miniredis and SQLite.
type fixture struct {
	*target.Service
	t       testing.TB
	catalog *catalog.Catalog
	redis   *miniredis.Miniredis
}

func newFixture(t testing.TB, text string) *fixture {
	t.Helper()
	return startFixture(t, configOf(t, text))
}

func startFixture(t testing.TB, c target.Config) *fixture {
	t.Helper()
	r := &fixture{t: t, catalog: catalog.New(c.Data)}
	r.redis = miniredis.RunT(t)
	c.Backends.Redis = &redis.UniversalOptions{Addrs: []string{r.redis.Addr()}}
	c.Backends.Driver = "sqlite"
	c.Backends.DSN = filepath.Join(t.TempDir(), "db") + "?_pragma=synchronous(off)&_pragma=busy_timeout(20000)"
	must(t, target.LoadDatabase(t.Context(), c.Backends, c.Data))
	must(t, target.Preload(t.Context(), c.Backends, c.Settings, c.Seed))
	var err error
	r.Service, err = target.New(t.Context(), c)
	must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

// exec runs a statement on a connection of its own, which stays open until it is closed or the test ends.
func (r *fixture) exec(statement string) (closeConn func()) {
	conns, err := sql.Open("sqlite", r.Config().Backends.DSN)
	must(r.t, err)
	closeConn = func() { _ = conns.Close() }
	r.t.Cleanup(closeConn)
	_, err = conns.Exec(statement)
	must(r.t, err)
	return closeConn
}

// lockDatabase holds up every query until unlock is called.
func (r *fixture) lockDatabase() (unlock func()) { return r.exec("BEGIN EXCLUSIVE") }

func (r *fixture) count(m record.Metric) int64 { return r.Counts()[m] }

func (r *fixture) wantCounts(want map[record.Metric]int64) {
	r.t.Helper()
	for m, n := range want {
		if got, ok := r.Counts()[m]; got != n || !ok {
			r.t.Errorf("%s = %d (reported: %t), want %d", m, got, ok, n)
		}
	}
}

// want reads a product and checks its version; 0 stands for "not found".
func (r *fixture) want(id catalog.ID, version int64) {
	r.t.Helper()
	p, err := r.Serve(r.t.Context(), 0, id, false)
	if version == 0 && errors.Is(err, catalog.ErrNotFound) {
		return
	}
	if err != nil || p.ID != id || p.Version != version || !r.catalog.Matches(p) {
		r.t.Errorf("product %d: got %.40q, %v; want version %d", id, p.Body, err, version)
	}
}
