package runner

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	tclog "github.com/testcontainers/testcontainers-go/log"

	"github.com/cachedrill/cachedrill/internal/servers"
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

// preparedRunner chooses the servers for a scenario, and returns it as it would run.
func preparedRunner(t *testing.T, o Options, yaml string) (*Runner, *scenarios.Scenario, error) {
	document, err := scenarios.Parse("drill.yaml", ".", []byte(yaml))
	noError(t, err)
	lab := New(o)
	t.Cleanup(func() { noError(t, lab.Close()) })
	s, err := lab.Prepare(t.Context(), document, scenarios.Options{})
	return lab, s, err
}

func TestAUsersRedisEvictsNothingAndKeepsNoKeyForGood(t *testing.T) {
	testenv.Need(t, "redis-server")
	for _, topology := range []string{servers.Single, servers.Sentinel, servers.Cluster} {
		t.Run(topology, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			limited := servers.RedisSettings{Topology: topology, MaxMemory: 8 << 20, DownAfter: time.Minute}
			theirs, err := servers.StartRedis(ctx, servers.Local, limited, "")
			noError(t, err)
			defer theirs.Close()
			stageWith := func(st *stage, data string) (handoff, error) {
				lab, s, err := preparedRunner(t, Options{Redis: theirs.Direct().URL, DB: servers.Embedded}, `{
					duration: 1s, traffic: {a: {rate: 1}}, service: {redis: {timeout: 1m}},
					mitigations: {logical_expiry: true, bloom: {shared: true}}, data: `+data+`}`)
				noError(t, err)
				return lab.stageServers(ctx, st, s, s.Variants[0], s.Plan(s.Variants[0], 0, record.Shard{}))
			}
			st := &stage{versions: map[string]string{}}
			defer st.close()
			_, err = stageWith(st, "{products: 100k}")
			if !errors.As(err, new(InputError)) || !strings.Contains(err.Error(), "of its 8.0 MiB") {
				t.Fatalf("got %v, want a refusal with the figures", err)
			}

			h, err := stageWith(st, "{products: 100}")
			noError(t, err)
			service, err := h.start(ctx)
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
			h.Config.Data.Products, h.Config.Backends.Redis = 1_000_000, options
			err = target.Preload(ctx, h.Config.Backends, h.Config.Settings, 1)
			stops := slices.ContainsFunc(st.health, func(check func() error) bool { return check() != nil })
			if err == nil || !stops {
				t.Error("the growth did not stop the run")
			}
			for _, node := range servers.NewTargets(theirs, nil).Redis {
				evicted, _ := strconv.Atoi(node.Client.InfoMap(ctx).Val()["Stats"]["evicted_keys"])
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
	defer debug.SetGCPercent(debug.SetGCPercent(77))

	var log strings.Builder
	lab, s, err := preparedRunner(t, Options{Log: &log}, "{duration: 1s, traffic: {a: {rate: 60k}}}")
	noError(t, err)
	if lab.redisMode != servers.Embedded || lab.dbMode != servers.Embedded || s.PeakRate() > embeddedRate {
		t.Errorf("came to %s and %s at %v requests/s", lab.redisMode, lab.dbMode, s.PeakRate())
	}
	if strings.Count(log.String(), "auto moves on") != 2 {
		t.Errorf("said %q", log.String())
	}
	_, _, err = preparedRunner(t, Options{}, "{duration: 1s, traffic: {a: {rate: 1}}, faults: [{at: 0s, kind: db_kill}]}")
	if !errors.As(err, new(InputError)) {
		t.Errorf("got %v, want db_kill refused on SQLite", err)
	}

	fast, err := scenarios.Parse("drill.yaml", ".", []byte("{duration: 1s, traffic: {a: {rate: 500k}}}"))
	noError(t, err)
	s, err = fast.Resolve(scenarios.Options{})
	noError(t, err)
	defer makeRoomForGarbage(s.Variants[0], s.Plan(s.Variants[0], 0, record.Shard{}))()
	if debug.SetGCPercent(77) != 77 || !slices.Equal(os.Environ(), environment) || tclog.Default() != logger {
		t.Error("the collector, the environment or testcontainers' logger was changed")
	}
}

func TestFaultsThatWouldHarmAUsersServersAreRefused(t *testing.T) {
	// Prepare connects to neither.
	theirs := Options{Redis: "redis://127.0.0.1:1", DB: "mysql://app@127.0.0.1:1/shop"}
	for _, fault := range []string{
		"flush", "redis_kill", "redis_freeze", "redis_memory, keep: 50%", "redis_block, for: 100ms",
		"db_kill", "db_freeze",
	} {
		_, _, err := preparedRunner(t, theirs, "{duration: 1s, traffic: {a: {rate: 1}}, faults: [{at: 0s, kind: "+fault+"}]}")
		if !errors.As(err, new(InputError)) || !strings.Contains(err.Error(), "server that it started") {
			t.Errorf("%s: got %v", fault, err)
		}
	}
}
