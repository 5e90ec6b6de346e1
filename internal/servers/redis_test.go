package servers

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
)

func answers(t *testing.T, client redis.UniversalClient, keys, found int) func() bool {
	return func() bool {
		got, failed := countKeys(t.Context(), client, keys)
		return got == found && failed == 0
	}
}

func TestDownKeepsTheDataAndKillLosesIt(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		r := newRedis(t, mode, "")
		client, targets := connect(t, r.Endpoint()), NewTargets(r, nil)
		refused := func() bool { return client.Ping(t.Context()).Err() != nil }
		fill(t, client, 100)

		undo := startFault(t, targets, "redis_down")
		eventually(t, "Redis is cut off", refused)
		check(t, connect(t, r.Direct()).Ping(t.Context()).Err())
		undo()
		eventually(t, "the keys are back", answers(t, client, 100, 100))

		before := reading(t, r.Stats).Counts[record.RedisCommands]
		undo = startFault(t, targets, "redis_kill")
		eventually(t, "Redis is dead", refused)
		during := reading(t, r.Stats).Counts[record.RedisCommands]
		undo()
		eventually(t, "Redis is back, empty", answers(t, client, 100, 0))
		after := reading(t, r.Stats).Counts[record.RedisCommands]
		if before < 200 || during < before || after < during+100 {
			t.Errorf("commands before, during and after the kill: %d, %d, %d", before, during, after)
		}

		fill(t, client, 100)
		play(t.Context(), t, targets, "flush")
		if !answers(t, client, 100, 0)() {
			t.Error("keys survived a flush")
		}
		check(t, r.Err())
	}, spec.Embedded, spec.Local, spec.Docker)
}

func TestAOFSurvivesAKill(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		r := newRedis(t, mode, "topology: aof")
		client := connect(t, r.Endpoint())
		fill(t, client, 500)
		check(t, r.Sync(t.Context()))
		was := client.InfoMap(t.Context()).Item("Server", "run_id")
		play(t.Context(), t, NewTargets(r, nil), "redis_kill, for: 10ms")
		eventually(t, "the keys are back", answers(t, client, 500, 500))
		if client.InfoMap(t.Context()).Item("Server", "run_id") == was {
			t.Error("the process was not replaced")
		}
	}, spec.Local, spec.Docker)
}

func TestSentinelsPromoteTheReplica(t *testing.T) {
	for _, fault := range []string{"redis_kill", "redis_failover"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			inModes(t, func(t *testing.T, mode string) {
				r := newRedis(t, mode, "topology: sentinel")
				client, targets := connect(t, r.Endpoint()), NewTargets(r, nil)
				fill(t, client, 100)
				check(t, r.Sync(t.Context()))
				found, _ := countKeys(t.Context(), nodeClient(t, r, 1), 100)
				if found != 100 || r.nodes[1].Proxy.Carried() {
					t.Fatalf("after Sync the replica has %d keys; in use: %t", found, r.nodes[1].Proxy.Carried())
				}
				undo := startFault(t, targets, fault)
				eventually(t, "the replica serves, through its proxy", func() bool {
					return client.Set(t.Context(), "new", 1, 0).Err() == nil && r.nodes[1].Proxy.Carried()
				})
				eventually(t, "every key is there", answers(t, client, 100, 100))
				eventually(t, "faults aim at the new primary", func() bool {
					primary, err := targets.Sentinel.Primary(t.Context())
					return err == nil && primary == "replica"
				})
				undo()
				check(t, r.Err())
			}, spec.Local, spec.Docker)
		})
	}
}

func TestAClusterLosesOneShard(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		r := newRedis(t, mode, "topology: cluster, down_after: 5s")
		client, targets := connect(t, r.Endpoint()), NewTargets(r, nil)
		before := reading(t, r.Stats).Counts
		fill(t, client, 30)
		after := reading(t, r.Stats).Counts
		all := after[record.RedisCommands] - before[record.RedisCommands]
		busiest := after[record.RedisBusiest] - before[record.RedisBusiest]
		if all < 30 || busiest < 10 || busiest >= all {
			t.Errorf("%d commands, %d on the busiest shard", all, busiest)
		}
		share := func(shard int) int { return int(must(nodeClient(t, r, shard).DBSize(t.Context()).Result())) }
		first, second := share(0), share(1)

		undo := startFault(t, targets, "redis_down, node: shard-2")
		eventually(t, "the second shard's keys fail", func() bool {
			found, failed := countKeys(t.Context(), client, 30)
			return found == 30-second && failed == second
		})
		undo()
		play(t.Context(), t, targets, "redis_kill, for: 10ms")
		eventually(t, "the first shard is back, empty", answers(t, client, 30, 30-first))
		play(t.Context(), t, targets, "flush")
		eventually(t, "every shard is empty", answers(t, client, 30, 0))
	}, spec.Local, spec.Docker)
}

func TestAClusterPromotesItsReplicas(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		const keys = 300
		r := newRedis(t, mode, "topology: cluster, replicas: true")
		client, targets := connect(t, r.Endpoint()), NewTargets(r, nil)
		before := reading(t, r.Stats).Counts[record.RedisCommands]
		fill(t, client, keys)
		check(t, r.Sync(t.Context()))
		// The margin is for the commands that connect and that wait for the replicas.
		if n := reading(t, r.Stats).Counts[record.RedisCommands] - before; n < keys || n >= 2*keys {
			t.Errorf("%d writes were counted as %d commands", keys, n)
		}
		serves := func(found int) func() bool {
			return func() bool {
				client.(*redis.ClusterClient).ReloadState(t.Context()) // as the service does after an error
				return answers(t, client, keys, found)()
			}
		}

		undo := startFault(t, targets, "redis_kill")
		eventually(t, "the replica is promoted", func() bool {
			primaries, err := targets.Shards.Primaries(t.Context())
			return err == nil && primaries[0] == "replica-1"
		})
		eventually(t, "every key is there", serves(keys))
		if !r.nodes[shardCount].Proxy.Carried() {
			t.Error("the new primary was reached past its proxy")
		}
		undo()
		oldPrimary := nodeClient(t, r, 0)
		eventually(t, "the old primary has copied the new one", func() bool {
			return expectInfo(t.Context(), oldPrimary, "master_link_status", "up") == nil
		})
		play(t.Context(), t, targets, "flush")
		eventually(t, "every shard is empty", serves(0))
		check(t, r.Err())
	}, spec.Local, spec.Docker)
}

func TestAClusterFailsOverWhenAsked(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		r := newRedis(t, mode, "topology: cluster, replicas: true, down_after: 30s")
		client, targets := connect(t, r.Endpoint()), NewTargets(r, nil)
		fill(t, client, 30)
		play(t.Context(), t, targets, "redis_failover")
		if got := strings.Join(must(targets.Shards.Primaries(t.Context())), " "); got != "replica-1 shard-2 shard-3" {
			t.Errorf("the primaries are %s", got)
		}
		eventually(t, "every key is there", answers(t, client, 30, 30))
	}, spec.Local)
}

func TestFreezeSqueezeAndBlock(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		r := newRedis(t, mode, "maxmemory: 64MiB, eviction: allkeys-random")
		client, targets := connect(t, r.Endpoint()), NewTargets(r, nil)
		fill(t, client, 10_000)

		undo := startFault(t, targets, "redis_freeze")
		eventually(t, "Redis is silent", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			return client.Ping(ctx).Err() != nil && !r.servers[0].Running()
		})
		if s := r.Stats(t.Context()); s.Gauges != nil {
			t.Errorf("a frozen server gave gauges: %v", s)
		}
		undo()

		undo = startFault(t, targets, "redis_memory, keep: 25%")
		eventually(t, "about three keys in four are evicted", func() bool {
			return reading(t, r.Stats).Counts[record.RedisEvicted] > 6500
		})
		undo()
		config := must(client.ConfigGet(t.Context(), "maxmemory*").Result())
		left := client.DBSize(t.Context()).Val()
		if left < 1500 || config["maxmemory"] != "67108864" || config["maxmemory-policy"] != "allkeys-random" {
			t.Errorf("%d keys are left, with %v", left, config)
		}

		play(t.Context(), t, targets, "redis_block")
		keysCalls := func() string {
			return client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_keys")
		}
		if got := keysCalls(); !strings.HasPrefix(got, "calls=1,") {
			t.Errorf("KEYS: %q, want one call", got)
		}
		undo = startFault(t, targets, "redis_block, for: 1h")
		eventually(t, "KEYS repeats", func() bool {
			calls := keysCalls() // empty if Redis did not answer
			return calls != "" && !strings.HasPrefix(calls, "calls=1,")
		})
		undo()
	}, spec.Local, spec.Docker)
}

func TestStatsLeaveOutTheirOwnReads(t *testing.T) {
	r := newRedis(t, spec.Local, "")
	client := connect(t, r.Endpoint())
	check(t, client.Ping(t.Context()).Err())
	before := reading(t, r.Stats)
	for range 7 {
		check(t, client.Ping(t.Context()).Err())
		reading(t, r.Stats)
	}
	after := reading(t, r.Stats)
	for metric, want := range map[record.Metric]int64{
		record.RedisCommands: 7, record.RedisBusiest: 7, record.RedisBytes: 7 * int64(len("+PONG\r\n")),
	} {
		if got := after.Counts[metric] - before.Counts[metric]; got != want {
			t.Errorf("%s grew by %d, want %d", metric, got, want)
		}
	}
	if after.Gauges[record.RedisMemory] <= 0 || after.CPU <= 0 {
		t.Errorf("no memory or CPU in %v", after)
	}
}

type spyMachine struct {
	machine.Machine
	child machine.Child
}

func (m *spyMachine) Launch(ctx context.Context, folder string, argv []string) (_ machine.Child, err error) {
	m.child, err = m.Machine.Launch(ctx, folder, argv)
	return m.child, err
}

func TestTroubleThatNoFaultAskedFor(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		r := newRedis(t, mode, "")
		// A second start, through a machine that shows the test its child.
		spy := &spyMachine{Machine: r.servers[0].Machine}
		r.servers[0].Machine = spy
		play(t.Context(), t, NewTargets(r, nil), "redis_kill, for: 1ms")
		reading(t, r.Stats)
		process := spy.child
		check(t, process.Signal(t.Context(), syscall.SIGSTOP))
		eventually(t, "the stats are absent", func() bool { return r.Stats(t.Context()).Counts == nil })
		check(t, process.Signal(t.Context(), syscall.SIGKILL))
		eventually(t, "the death is noticed", func() bool { return r.Err() != nil })
		wantError(t, r.Err(), "the primary server died")
		play(t.Context(), t, NewTargets(r, nil), "redis_kill, for: 1ms")
		wantError(t, r.Err(), "the primary server died")
	}, spec.Local, spec.Docker)
}

func TestAServerThatWillNotStartSaysWhy(t *testing.T) {
	inModes(t, func(t *testing.T, mode string) {
		need(t, mode, local.FindRedis(), spec.Redis{}.DockerImage())
		_, err := StartRedis(t.Context(), mode, spec.Redis{Eviction: "nonsense"}, "")
		wantError(t, err, "starting the primary server: it exited")
	}, spec.Local, spec.Docker)
}
