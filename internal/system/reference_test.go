package system

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	tclog "github.com/testcontainers/testcontainers-go/log"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// prepare chooses the servers for a scenario, and returns it as it would run.
func prepare(t *testing.T, o Options, yaml string) (*Provider, *scenarios.Scenario, error) {
	document, err := scenarios.Parse("drill.yaml", ".", []byte(yaml))
	noError(t, err)
	s, err := document.Resolve(scenarios.Options{})
	noError(t, err)
	p := NewProvider(o)
	t.Cleanup(func() { noError(t, p.Close()) })
	s, err = p.Prepare(t.Context(), s, scenarios.Options{})
	return p, s, err
}

func TestAUsersRedisEvictsNothingAndKeepsNoKeyForGood(t *testing.T) {
	testenv.Need(t, "redis-server")
	for _, topology := range []string{spec.Single, spec.Sentinel, spec.Cluster} {
		t.Run(topology, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			limited := spec.Redis{Topology: topology, MaxMemory: 8 << 20, DownAfter: time.Minute}
			theirs, err := servers.StartRedis(ctx, spec.Local, limited, "")
			noError(t, err)
			t.Cleanup(func() { _ = theirs.Close() })
			startWith := func(data string) (*reference, error) {
				p, s, err := prepare(t, Options{Redis: theirs.Direct().URL, DB: spec.Embedded}, `{
					duration: 1s, traffic: {a: {rate: 1}}, service: {redis: {timeout: 1m}},
					mitigations: {logical_expiry: true, bloom: {shared: true}}, data: `+data+`}`)
				noError(t, err)
				r := &reference{base: newBase(p, s, s.Variants[0])}
				r.run.Plan = s.Plan(r.variant, 0, record.Shard{})
				t.Cleanup(r.Close)
				return r, r.startServers(ctx)
			}
			_, err = startWith("{products: 100k}")
			if !errors.As(err, new(InputError)) || !strings.Contains(err.Error(), "of its 8.0 MiB") {
				t.Fatalf("got %v, want a refusal with the figures", err)
			}

			r, err := startWith("{products: 100}")
			noError(t, err)
			service, err := r.config.newService(ctx)
			noError(t, err)
			noError(t, service.Close())
			options, err := theirs.Direct().Options()
			noError(t, err)
			owner := redis.NewUniversalClient(options)
			defer owner.Close()
			keys, err := owner.Keys(ctx, "*").Result()
			if err != nil || len(keys) == 0 {
				t.Fatalf("found %d keys: %v", len(keys), err)
			}
			for _, key := range keys {
				if owner.TTL(ctx, key).Val() <= 0 {
					t.Errorf("%s never expires", key)
				}
			}

			// Writing far more than was planned, as fast as can be, stands for growth in a run.
			config := r.config.Config
			config.Data.Products, config.Backends.Redis = 1_000_000, options
			err = target.Preload(ctx, config.Backends, config.Settings, 1)
			stops := slices.ContainsFunc(r.health, func(check func() error) bool { return check() != nil })
			if err == nil || !stops {
				t.Error("the growth did not stop the run")
			}
			for _, node := range servers.NewTargets(theirs, nil).Redis {
				direct := redis.NewClient(&redis.Options{Addr: node.Proxy.Upstream()})
				defer direct.Close()
				evicted, _ := strconv.Atoi(direct.InfoMap(ctx).Val()["Stats"]["evicted_keys"])
				if evicted > 0 {
					t.Errorf("%s evicted %d keys", node.Name, evicted)
				}
			}
		})
	}
}

func TestAutoFollowsTheServersThatStartAndLeavesTheProcessAlone(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"redis-server", "mariadbd"} {
		noError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\nexit 1\n"), 0o700))
	}
	t.Setenv("PATH", dir)
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(dir, "none"))
	environment, logger := os.Environ(), tclog.Default()

	var log strings.Builder
	p, s, err := prepare(t, Options{Log: &log}, "{duration: 1s, traffic: {a: {rate: 60k}}}")
	noError(t, err)
	if p.redisMode != spec.Embedded || p.dbMode != spec.Embedded || s.PeakRate() > embeddedRate {
		t.Errorf("came to %s and %s at %v requests/s", p.redisMode, p.dbMode, s.PeakRate())
	}
	if strings.Count(log.String(), "auto moves on") != 2 {
		t.Errorf("said %q", log.String())
	}
	_, _, err = prepare(t, Options{}, "{duration: 1s, traffic: {a: {rate: 1}}, faults: [{at: 0s, kind: db_kill}]}")
	if !errors.As(err, new(InputError)) {
		t.Errorf("got %v, want db_kill refused on SQLite", err)
	}

	if !slices.Equal(os.Environ(), environment) || tclog.Default() != logger {
		t.Error("the environment or testcontainers' logger was changed")
	}
}

func TestFaultsThatWouldHarmAUsersServersAreRefused(t *testing.T) {
	// Prepare connects to neither.
	theirs := Options{Redis: "redis://127.0.0.1:1", DB: "mysql://app@127.0.0.1:1/shop"}
	for _, fault := range []string{
		"flush", "redis_kill", "redis_freeze", "redis_memory, keep: 50%", "redis_block, for: 100ms",
		"db_kill", "db_freeze",
	} {
		_, _, err := prepare(t, theirs, "{duration: 1s, traffic: {a: {rate: 1}}, faults: [{at: 0s, kind: "+fault+"}]}")
		if !errors.As(err, new(InputError)) || !strings.Contains(err.Error(), "server that it started") {
			t.Errorf("%s: got %v", fault, err)
		}
	}
}
