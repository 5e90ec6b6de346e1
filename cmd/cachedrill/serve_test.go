package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/testenv"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func retryUntilNil(t *testing.T, holds func() error) {
	t.Helper()
	noError(t, lifecycle.Retry(t.Context(), time.Minute, func(context.Context) error { return holds() }))
}

// A served is a process of cachedrill serve.
type served struct {
	*local.Process
	t *testing.T
}

var servingOn = regexp.MustCompile(`Serving on (http://\S+/products/)`)

// version sends a request for a product, and returns the version in the answer, or 0 for a 404.
func (s served) version(method string, id int) (version int) {
	s.t.Helper()
	retryUntilNil(s.t, func() error {
		if !servingOn.MatchString(s.Output()) {
			return fmt.Errorf("it is not serving: %s", s.Output())
		}
		return nil
	})
	url := fmt.Sprint(servingOn.FindStringSubmatch(s.Output())[1], id)
	request, err := http.NewRequestWithContext(s.t.Context(), method, url, nil)
	noError(s.t, err)
	reply, err := http.DefaultClient.Do(request)
	noError(s.t, err)
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusNotFound {
		return 0
	}
	var product struct{ Version int }
	if err := json.NewDecoder(reply.Body).Decode(&product); err != nil || reply.StatusCode != http.StatusOK {
		s.t.Fatalf("%s %s: %s, %v", method, url, reply.Status, err)
	}
	return product.Version
}

func (s served) want(method string, id, version int) {
	s.t.Helper()
	if got := s.version(method, id); got != version {
		s.t.Fatalf("%s of product %d gave version %d, want %d", method, id, got, version)
	}
}

func (s served) stop() {
	s.t.Helper()
	if !s.StopWithin(time.Minute) {
		s.t.Fatalf("it did not stop: %s", s.Output())
	}
}

func TestProcessesOfOneNameFormOneService(t *testing.T) {
	testenv.Need(t, "redis-server")
	testenv.Need(t, "mariadb-install-db")
	t.Parallel()
	ctx := t.Context()
	cache, err := servers.StartRedis(ctx, spec.Local, spec.Redis{}, "")
	noError(t, err)
	t.Cleanup(func() { _ = cache.Close() })
	db, err := servers.StartDB(ctx, spec.Local, spec.Database{})
	noError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	login, err := mysql.ParseDSN(db.DirectDSN)
	noError(t, err)

	serve := func(more ...string) []string {
		return append([]string{
			"cachedrill", "serve", "--name", "shop", "--listen", "127.0.0.1:0",
			"--redis", cache.Direct().URL, "--db", "mysql://root@" + login.Addr + "/" + login.DBName,
			"--set", "data.products=100", "--set", "database.connections=4", "--set", "timeout=30s",
			"--set", "service.redis.timeout=10s",
			"--set", "mitigations={bloom: true, null_cache: true, local_cache: true, invalidation: {strategy: lease}}",
		}, more...)
	}
	start := func() served {
		process, err := local.Spawn(serve(), nil, "")
		noError(t, err)
		t.Cleanup(process.Kill)
		return served{process, t}
	}

	a, b := start(), start() // together, so either may be the one that loads the data
	a.want("GET", 1, 1)
	b.want("GET", 1, 1)
	b.want("GET", 500, 0)
	a.want("PUT", 500, 1)
	b.want("GET", 500, 1)
	a.want("PUT", 1, 2)
	retryUntilNil(t, func() error {
		if b.version("GET", 1) != 2 {
			return errors.New("the other process's local copy is stale")
		}
		return nil
	})

	differing := serve("--set", "cache.ttl=1m")
	out, err := exec.CommandContext(ctx, differing[0], differing[1:]...).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "running with other settings") {
		t.Errorf("a process with other settings: %v: %s", err, out)
	}

	a.stop()
	b.want("PUT", 501, 1)
	c := start()
	c.want("GET", 1, 2)
	b.stop()
	c.want("GET", 501, 1)
	c.stop()

	options, err := redis.ParseURL(cache.Direct().URL)
	noError(t, err)
	client := redis.NewClient(options)
	defer client.Close()
	if keys, err := client.Keys(ctx, "*").Result(); len(keys) > 0 || err != nil {
		t.Errorf("the last process left keys: %v, %v", keys, err)
	}
	admin, err := sql.Open("mysql", db.DirectDSN)
	noError(t, err)
	defer admin.Close()
	var table string
	if err := admin.QueryRowContext(ctx, "SHOW TABLES").Scan(&table); !errors.Is(err, sql.ErrNoRows) {
		t.Errorf("the last process left a table: %q, %v", table, err)
	}
}
