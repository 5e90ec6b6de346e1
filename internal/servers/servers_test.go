package servers

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

func TestMain(m *testing.M) {
	logging.Disable()
	_ = mysql.SetLogger(&mysql.NopLogger{})
	// Tests never reach for the official images; .ci/images builds these.
	os.Setenv("CACHEDRILL_REDIS_IMAGE", cmp.Or(os.Getenv("CACHEDRILL_REDIS_IMAGE"), "cachedrill-test/redis"))
	os.Setenv("CACHEDRILL_DB_IMAGE", cmp.Or(os.Getenv("CACHEDRILL_DB_IMAGE"), "cachedrill-test/mariadb"))
	if name := os.Getenv(roleVariable); name != "" {
		actAs(name)
		return
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testPassword) {
		t.Errorf("got error %v, want one with %q and no password", err, want)
	}
}

const testPassword = "hunter2"

func need(t testing.TB, mode, program, image string) {
	t.Helper()
	if mode == spec.Local && program == "" {
		testenv.Missing(t, "the server is not installed")
	}
	if mode == spec.Docker && exec.Command("docker", "image", "inspect", image).Run() != nil {
		testenv.Missing(t, "there is no Docker engine with the image "+image+"; .ci/images builds it")
	}
}

func newRedis(t testing.TB, mode, yaml string) *Redis {
	t.Helper()
	need(t, mode, local.FindRedis(), spec.Redis{}.DockerImage())
	r, err := StartRedis(t.Context(), mode, settings.Must[spec.Redis]("{"+yaml+"}"), "drill:")
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

func newDB(t testing.TB, mode string) *Database {
	t.Helper()
	need(t, mode, local.FindDatabase(), spec.Database{}.DockerImage())
	d, err := StartDB(t.Context(), mode, spec.Database{})
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

func inModes(t *testing.T, test func(*testing.T, string), modes ...string) {
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			test(t, mode)
		})
	}
}

func connect(t testing.TB, e endpoint.Redis) redis.UniversalClient {
	client := redis.NewUniversalClient(endpoint.AdminOptions(*must(e.Options())))
	t.Cleanup(func() { client.Close() })
	return client
}

func key(i int) string { return fmt.Sprint("drill:", i) }

func fill(t testing.TB, client redis.UniversalClient, keys int) {
	t.Helper()
	pipe, value := client.Pipeline(), strings.Repeat("x", 512)
	for i := range keys {
		pipe.Set(t.Context(), key(i), value, time.Hour)
	}
	_, err := pipe.Exec(t.Context())
	check(t, err)
}

// countKeys reads keys one by one, and counts those found and those with no answer.
func countKeys(ctx context.Context, client redis.UniversalClient, keys int) (found, failed int) {
	for i := range keys {
		n, err := client.Exists(ctx, key(i)).Result()
		found += int(n)
		if err != nil {
			failed++
		}
	}
	return found, failed
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	check(t, lifecycle.Retry(context.Background(), 40*time.Second, func(context.Context) error {
		if !holds() {
			return fmt.Errorf("still waiting until %s", what)
		}
		return nil
	}))
}

// startFault starts a fault with no `for`, and returns what ends the run and so lifts it.
func startFault(t testing.TB, targets *chaos.Targets, yaml string) (undo func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		play(ctx, t, targets, yaml)
	}()
	undo = func() { cancel(); <-done }
	t.Cleanup(undo)
	return undo
}

func play(ctx context.Context, t testing.TB, targets *chaos.Targets, yaml string) {
	step := settings.Must[chaos.Step]("{at: 0s, kind: " + yaml + "}")
	chaos.Timeline{Steps: []chaos.Step{step}, Targets: targets, Ended: func(f record.Fault) {
		if f.Error != "" {
			t.Errorf("%s: %s", f.Kind, f.Error)
		}
	}}.Play(ctx, time.Now())
}

// reading returns the first Stats that is not absent.
func reading(t testing.TB, read func(context.Context) meter.Stats) (s meter.Stats) {
	t.Helper()
	eventually(t, "the server is read", func() bool {
		s = read(t.Context())
		return s.Counts != nil
	})
	return s
}

// nodeClient connects to one node, past its proxy.
func nodeClient(t testing.TB, r *Redis, node int) *redis.Client {
	client := endpoint.AdminClient(redis.UniversalOptions{}, r.nodes[node].Proxy.Upstream())
	t.Cleanup(func() { client.Close() })
	return client
}
