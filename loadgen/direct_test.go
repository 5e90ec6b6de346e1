package loadgen

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/loadgen/internal/runtest"
	"github.com/cachedrill/cachedrill/record"
)

const ms = time.Millisecond

func TestUnansweredRequestsTimeOut(t *testing.T) {
	tl := simulate(t, evenPlan(1000, 3*time.Second), func(n int, _ Request) (time.Duration, Result) {
		if n%10 == 0 {
			return never, Result{}
		}
		return ms, Result{}
	})
	tl.Expect(t, counts{record.Offered: 3000, record.TimedOut: 300, record.OK: 2700})
	if p95 := tl.Latency().Percentile(95); p95 < time.Second {
		t.Errorf("p95 = %v, under the timeout", p95)
	}
}

func TestPercentiles(t *testing.T) {
	p := evenPlan(2000, 5*time.Second)
	p.Timeout = 5 * time.Second
	h := simulate(t, p, func(n int, _ Request) (time.Duration, Result) {
		switch {
		case n == 77:
			return 2 * time.Second, Result{}
		case n%200 == 0 && n > 0:
			return 200 * ms, Result{}
		}
		return 10 * ms, Result{}
	}).Latency()
	expectNear(t, "p99", h.Percentile(99), 10*ms, ms/4)
	expectNear(t, "p99.9", h.Percentile(99.9), 200*ms, ms)
	expectNear(t, "max", h.Max(), 2*time.Second, 2*ms)
}

func TestShardsMerge(t *testing.T) {
	p := evenPlan(2000, 5*time.Second)
	p.Timeout, p.Shard.Count = 2*time.Second, 2
	var merged record.Histogram
	for p.Shard.Index = range 2 {
		merged = record.Sum(merged, simulate(t, p, func(n int, _ Request) (time.Duration, Result) {
			if p.Shard.Index == 1 && n < 100 {
				return time.Second, Result{}
			}
			return ms, Result{}
		}).Latency())
	}
	expectNear(t, "p95", merged.Percentile(95), ms, ms/4)
	expectNear(t, "p99.5", merged.Percentile(99.5), time.Second, ms)
	if merged.Count() != 10000 {
		t.Errorf("count = %d", merged.Count())
	}
}

func TestSlowTargetShowsOfferedBesideCompleted(t *testing.T) {
	tl := simulate(t, evenPlan(1000, 5*time.Second), func(n int, r Request) (time.Duration, Result) {
		return time.Duration(n)*5*ms + ms - r.At, Result{}
	})
	for i := range tl {
		if c := tl[i].Streams[0].Counts; c[record.Offered] != 1000 || c[record.Completed] != 200 {
			t.Errorf("second %d: %v", i, c)
		}
	}
	tl.Expect(t, counts{record.OK: 250, record.TimedOut: 4750})
	expectNear(t, "max", tl.Latency().Max(), time.Second, ms)
}

func TestEachResultIsCounted(t *testing.T) {
	results := []Result{
		{},
		{Stale: time.Minute},
		{Outcome: NotFound},
		{Outcome: Degraded},
		{Outcome: Wrong},
		{Outcome: Unsent},
		{Outcome: Failed},
		{Outcome: Failed, Cause: Refused},
		{Outcome: Failed, Cause: Reset},
		{Outcome: Failed, Cause: Malformed},
	}
	p := evenPlan(100, 1500*ms)
	p.Settle, p.Streams[0].Writes = time.Second, 1
	settling := 0
	tl := simulate(t, p, func(n int, r Request) (time.Duration, Result) {
		if r.At < 0 {
			settling++
			return 100 * ms, Result{}
		}
		return ms, results[n%len(results)]
	})
	tl.Expect(t, counts{
		record.Offered: 150, record.Writes: 150, record.OK: 30, record.Stale: 15, record.NotFound: 15,
		record.Degraded: 15, record.Wrong: 15, record.Unsent: 15, record.Failed: 60,
		record.Refused: 15, record.Reset: 15, record.Malformed: 15, record.Completed: 90,
	})
	if settling != 100 || len(tl) != 2 || tl[1].Length != 500*ms {
		t.Errorf("%d requests settled; intervals %+v", settling, tl)
	}
	expectNear(t, "staleness", tl[0].Streams[0].Staleness.Max(), time.Minute, 100*ms)
}

// runAtOnce runs a plan against a service that takes no time, unless it stalls.
func runAtOnce(t *testing.T, p Plan, late time.Duration, stall func(Request)) (g *Generator, tl runtest.Timeline) {
	g = mustNew(t, p)
	var driver *DirectDriver
	driver = Direct(linkFunc(func(r Request) {
		stall(r)
		driver.Done(r, Result{})
	}))
	if err := g.Run(t.Context(), time.Now().Add(-late), driver, tl.Add); err != nil {
		t.Fatal(err)
	}
	return g, tl
}

func TestOwnDelayIsLagAndLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, tl := runAtOnce(t, evenPlan(1000, time.Second), 0, func(r Request) {
			if r.At/ms == 100 {
				time.Sleep(300 * ms)
			}
		})
		tl.Expect(t, counts{record.OK: 1000})
		expectNear(t, "lag p90", tl[0].Streams[0].Lag.Percentile(90), 200*ms, 3*ms)
		expectNear(t, "latency p90", tl.Latency().Percentile(90), 200*ms, 3*ms)
	})
}

func TestLateStartSendsNoBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := evenPlan(2000, 4*time.Second)
		p.Shard = record.Shard{Index: 1, Count: 2}
		g, tl := runAtOnce(t, p, 2500*ms, func(Request) {})
		tl.Expect(t, counts{record.Offered: 4000, record.Unsent: 2500, record.OK: 1500})
		tl[:1].Expect(t, counts{record.Unsent: 1000})
		expectNear(t, "max", tl.Latency().Max(), 0, ms)
		if got := strings.Join(g.Problems(), "\n"); !strings.Contains(got, "Shard 1/2 started 2.5s late; the 2500 ") {
			t.Errorf("problems = %q", got)
		}

		p.Settle = time.Second
		g, tl = runAtOnce(t, p, -500*ms, func(Request) {})
		if len(g.Problems()) != 0 || len(g.Notes()) != 1 {
			t.Errorf("late within settling: problems %q, notes %q", g.Problems(), g.Notes())
		}
		tl.Expect(t, counts{record.OK: 4000})
	})
}

func TestOverloadEndsOnTimeAtTheCeiling(t *testing.T) {
	for _, p := range []Plan{evenPlan(200e3, 2*time.Second), evenPlan(50e6, 2*time.Second)} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, tl := runAtOnce(t, p, 0, func(Request) { time.Sleep(100 * time.Microsecond) }) // 10,000 a second
			tl.Expect(t, counts{record.Offered: int64(expected(p, 0, p.Duration)), record.TimedOut: 0})
			if sent := tl.Count(record.OK); sent < 16000 || time.Since(start) > p.Duration+p.Timeout {
				t.Errorf("sent %d in %v", sent, time.Since(start))
			}
		})
	}
}

func TestRetries(t *testing.T) {
	failure := Result{Outcome: Failed}
	for name, c := range map[string]struct {
		serve   func(attempt uint8) (time.Duration, Result)
		want    counts
		latency time.Duration
	}{
		"none needed": {
			func(uint8) (time.Duration, Result) { return ms, Result{} },
			counts{record.OK: 100, record.Retries: 0},
			ms,
		},
		"all fail": {
			func(uint8) (time.Duration, Result) { return ms, failure },
			counts{record.Failed: 100, record.Retries: 200},
			0,
		},
		"the second succeeds": {
			func(attempt uint8) (time.Duration, Result) { return 10 * ms, []Result{failure, {}}[attempt] },
			counts{record.OK: 100, record.Retries: 100},
			20 * ms,
		},
		"abandoned answers decide nothing": {
			func(uint8) (time.Duration, Result) { return 300 * ms, Result{} },
			counts{record.OK: 100, record.Retries: 200},
			700 * ms,
		},
		"never answered": {
			func(uint8) (time.Duration, Result) { return never, Result{} },
			counts{record.TimedOut: 100, record.Retries: 200},
			time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := evenPlan(100, time.Second)
			p.Retries, c.want[record.Offered] = &Retries{Attempts: 2, After: 200 * ms}, 100
			tl := simulate(t, p, func(_ int, r Request) (time.Duration, Result) { return c.serve(r.Attempt) })
			tl.Expect(t, c.want)
			expectNear(t, "max", tl.Latency().Max(), c.latency, 4*ms)
		})
	}
}

// instantRun returns a step of the schedule, pacer and recorder together, at a million requests a second, with a
// service that takes no time and a clock that skips the waits. The step returns how many requests it made.
func instantRun(t fatal) (step func() int) {
	p := evenPlan(1e6, 24*time.Hour)
	p.Keyspace, p.Streams[0].Arrivals = 100_000, "poisson"
	g := mustNew(t, p)
	pacer, recorder := newPacer(g, mustSchedule(t, p)), newRecorder(p)
	driver := &DirectDriver{pacer: pacer}
	driver.nextWake.Store(int64(p.Duration)) // so that Done sends nothing itself
	var now time.Duration
	return func() int {
		g.start = time.Now().Add(-now)
		batch := pacer.Due(now, directBatch)
		for _, r := range batch {
			driver.Done(r, Result{})
		}
		if now%collectEvery == 0 {
			pacedUntil := g.queue.collect()
			g.queue.deliver(recorder)
			if recorder.canClose(now, pacedUntil) {
				recorder.close(now)
			}
		}
		now += BatchGap
		return len(batch)
	}
}

func TestTheGeneratorAllocatesNothingForARequest(t *testing.T) {
	step := instantRun(t)
	// A step is about 200 requests. The mean is rounded down, which leaves out the growth of buffers.
	if allocations := testing.AllocsPerRun(1000, func() { step() }); allocations != 0 {
		t.Errorf("%v allocations for each batch", allocations)
	}
}

func BenchmarkGenerator(b *testing.B) {
	step := instantRun(b)
	b.ReportAllocs()
	b.ResetTimer()
	for sent := 0; sent < b.N; {
		sent += step()
	}
}
