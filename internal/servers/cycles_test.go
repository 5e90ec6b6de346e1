package servers

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/shirou/gopsutil/v4/process"
	"go.uber.org/goleak"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

// load sends pipelines of 250 GETs on four connections, as fast as they are
// answered, until it is stopped.
func load(client redis.UniversalClient, timeout time.Duration) (stop func() (answered int64)) {
	var (
		clients  sync.WaitGroup
		stopped  atomic.Bool
		answered atomic.Int64
	)
	for range 4 {
		clients.Go(func() {
			for !stopped.Load() {
				ctx, cancel := context.WithTimeout(context.Background(), timeout)
				pipe := client.Pipeline()
				for i := range 250 {
					pipe.Get(ctx, key(i))
				}
				if replies, err := pipe.Exec(ctx); err == nil || errors.Is(err, redis.Nil) {
					answered.Add(int64(len(replies)))
				} else {
					time.Sleep(time.Millisecond)
				}
				cancel()
			}
		})
	}
	return func() int64 {
		stopped.Store(true)
		clients.Wait()
		return answered.Load()
	}
}

// cycles plays 200 faults, one after another, and returns how late each began.
func cycles(t testing.TB, r *Redis, faults ...string) (late []time.Duration) {
	client := connect(t, r.Endpoint())
	defer client.Close()
	defer load(client, 20*time.Millisecond)()
	direct := nodeClient(t, r, 0)
	defer direct.Close()
	for i := range 200 {
		fill(t, direct, 250)
		step := settings.Must[chaos.Step]("{at: 15ms, for: 15ms, kind: " + faults[i%len(faults)] + "}")
		chaos.Timeline{Steps: []chaos.Step{step}, Targets: NewTargets(r, nil), Ended: func(f record.Fault) {
			late = append(late, f.At-f.Planned)
			if f.Error != "" {
				t.Errorf("cycle %d: %+v", i, f)
			}
		}}.Play(t.Context(), time.Now())
	}
	return late
}

func networkFaults() []string {
	return []string{
		"redis_down", "redis_latency, latency: 30ms, jitter: 10ms", "redis_blackhole", "redis_reset",
		"redis_bandwidth, per_second: 10KB",
	}
}

func TestTwoHundredFaultCyclesLeakNothing(t *testing.T) {
	before := goleak.IgnoreCurrent()
	r := newRedis(t, spec.Local, "")
	fill(t, connect(t, r.Endpoint()), 1)
	faults := append(networkFaults(), "redis_kill", "redis_freeze", "redis_memory", "redis_block")
	if played := cycles(t, r, faults...); len(played) != 200 {
		t.Errorf("%d faults were played", len(played))
	}
	check(t, connect(t, r.Endpoint()).Ping(t.Context()).Err())
	check(t, r.Err())
	check(t, r.Close())

	// go-redis takes up to a second to stop probing.
	findLeaks := func(context.Context) error { return goleak.Find(before) }
	check(t, lifecycle.Retry(t.Context(), lifecycle.CloseTimeout, findLeaks))
	for _, p := range must(process.Processes()) {
		if parent, err := p.Ppid(); err == nil && int(parent) == os.Getpid() {
			t.Errorf("process %d is left", p.Pid)
		}
	}
}

func BenchmarkFaultLateness(b *testing.B) {
	r := newRedis(b, spec.Local, "")
	fill(b, connect(b, r.Endpoint()), 1)
	var late []time.Duration
	for b.Loop() {
		late = append(late, cycles(b, r, networkFaults()...)...)
	}
	slices.Sort(late)
	b.ReportMetric(late[len(late)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(late[len(late)-1].Seconds()*1000, "max-ms")
}

func BenchmarkStart(b *testing.B) {
	const withReplicas = spec.Cluster + ", replicas: true"
	for _, mode := range []string{spec.Local, spec.Docker} {
		for _, what := range []string{spec.Single, spec.AOF, spec.Sentinel, spec.Cluster, withReplicas, "database"} {
			b.Run(mode+"/"+what, func(b *testing.B) {
				for b.Loop() {
					var server io.Closer
					if what == "database" {
						server = newDB(b, mode)
					} else {
						server = newRedis(b, mode, "topology: "+what)
					}
					b.StopTimer()
					check(b, server.Close())
					b.StartTimer()
				}
			})
		}
	}
}
