package verdict

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

// addMinorStream adds "checkout", at 5 requests an interval, of which some fail.
func (d drill) addMinorStream(failing func(at time.Duration) int64) {
	d.Streams = append(d.Streams, "checkout")
	d.each(0, d.Duration, func(in *record.Interval) {
		n := failing(in.From)
		in.Streams = append(in.Streams, record.Stream{
			Counts: map[record.Metric]int64{record.Offered: 5, record.OK: 5 - n, record.Failed: n},
			Causes: map[string]int64{"status 503": n},
		})
	})
}

func TestEveryLimitNeedsTheFloor(t *testing.T) {
	lose := func(outcome record.Metric, share float64) func(drill) {
		return func(d drill) { d.spoil(10*sec, 60*sec, outcome, share) }
	}
	minor := func(from, until time.Duration, n int64) func(drill) {
		return func(d drill) {
			d.addMinorStream(func(at time.Duration) int64 {
				if at >= from && at < until {
					return n
				}
				return 0
			})
		}
	}
	const budget, everySecond = "metric: db_demand, below: 1000", "metric: db_demand, below: 1000, each: 1s"
	dead := lose(record.Failed, 1)
	judgeAll(t, sec, []verdictCase{
		{"database", expect(budget), dead, Fail, "implied by the limit on db_demand"},
		{"memory", expect("metric: redis_memory, below: 1GB"), dead, Fail, "implied by the limit on redis_memory"},
		{"hit ratio", expect("metric: redis_hit_ratio, above: 90%"), dead, Fail, "implied"},
		{
			"failed beside timeouts", expect("metric: failed, below: 5%"), lose(record.TimedOut, 0.03), Fail,
			"leading cause: timeouts",
		},
		{"failed as allowed", expect(budget, "metric: failed, below: 5%"), lose(record.Failed, 0.03), Pass, ""},
		{"degraded as allowed", expect(budget, "metric: degraded, below: 50%"), lose(record.Degraded, 0.3), Pass, ""},
		{"a floor for other times", expect(budget, "metric: availability, above: 99%, during: calm"), dead, Fail, ""},
		{
			"a floor for another stream", expect(budget, "metric: availability, above: 1%, traffic: [scraper]"),
			lose(record.Failed, 0.1), Fail, "",
		},
		{"harm that is asked for", expect(budget, "metric: availability, below: 10%, during: peak"), dead, Pass, "collapsed"},
		{
			"a dead minor stream", expect(budget), minor(0, 60*sec, 5), Fail,
			"for checkout (implied by the limit on db_demand): 0% in 0–60 s; leading cause: status 503 (300 of 300)",
		},
		{
			"one under the user's floor", expect("metric: availability, above: 99%"), minor(0, 60*sec, 5), Fail,
			"at least 97% for checkout",
		},
		{
			"one that may be dead", expect(budget, "metric: availability, below: 1%, traffic: [checkout]"), minor(0, 60*sec, 5),
			Pass, "",
		},
		{"one stray failure in it", expect(everySecond), minor(0, sec, 1), Pass, ""},
		{"a bad second in it", expect(everySecond), minor(0, sec, 3), Fail, "40% in 0–1 s"},
		{
			"dead for the ceiling's whole phase", expect(budget+", during: calm", "metric: availability, above: 80%"),
			func(d drill) { d.spoil(0, 10*sec, record.Failed, 1) }, Fail, "at least 40%",
		},
		{
			"wrong answers allowed elsewhere", expect("metric: wrong, below: 1%, during: calm"), lose(record.Wrong, 0.001), Fail,
			"no wrong answers",
		},
		{"recovery to a bad level", expect("metric: recovery, below: 5s, fault: redis_down"), func(d drill) {
			d.spoil(0, 60*sec, record.Failed, 0.3)
			d.run().Faults = []record.Fault{{Kind: "redis_down", At: 20 * sec, Until: 22 * sec}}
		}, Fail, "implied by the limit on recovery"},
		{"nothing expected of a sick service", nil, lose(record.Failed, 0.6), NotJudged, "not judged: availability 50%"},
		{
			"nothing expected of a dead one", nil, func(d drill) { d.spoil(0, 60*sec, record.Failed, 1) }, Fail,
			"nothing was answered",
		},
		{"one variant is judged", expect(budget), func(d drill) {
			d.Variants = append(d.Variants, record.Variant{Name: "other"})
			d.Runs = append(d.Runs, d.Runs[0])
			d.Runs[1].Variant = "other"
		}, Pass, "not judged"},
	})
}

func TestKeysThatShouldExist(t *testing.T) {
	lost := func(until time.Duration) func(drill) {
		return func(d drill) {
			d.Variants[0].MustExist = []string{"shoppers"}
			d.run().NotFoundURLs = map[string]string{"shoppers": "http://shop/product/1"}
			d.each(0, until, func(in *record.Interval) {
				in.Streams[0].Counts = map[record.Metric]int64{record.Offered: 1000, record.NotFound: 1000}
			})
		}
	}
	const ceiling = "metric: p99, below: 15ms"
	judgeAll(t, sec, []verdictCase{
		{"all found", expect(ceiling), lost(0), Pass, ""},
		{
			"none found", expect(ceiling), lost(60 * sec), Invalid,
			"100% of its answers in 0–60 s were 404, such as http://shop/product/1",
		},
		{"with no expectations", nil, lost(60 * sec), Invalid, "404"},
		{"in the phase that is judged", expect(ceiling + ", during: calm"), lost(10 * sec), Invalid, "in 0–10 s were 404"},
		{"in a window that is judged", expect(ceiling + ", each: 1s"), lost(sec), Invalid, "in 0–1 s were 404"},
		{"as expected", expect("metric: not_found, above: 90%, traffic: [shoppers]"), lost(60 * sec), Pass, ""},
	})
}

func TestATimeoutIsSlowerThanAnyCeiling(t *testing.T) {
	hang := func(d drill) { d.spoil(0, 60*sec, record.TimedOut, 0.005) }
	judgeAll(t, sec, []verdictCase{
		{"max", expect("metric: max, below: 2s"), hang, Fail, "over 1 s (timed out)"},
		{"a percentile among them", expect("metric: p99.9, below: 1500ms"), hang, Fail, "timed out"},
		{"a percentile short of them", expect("metric: p99.5, below: 1500ms"), hang, Pass, ""},
		{"a mean out of reach", expect("metric: mean, below: 2s"), hang, Fail, "timed out"},
		{"a mean of the time waited", expect("metric: mean, below: 10ms"), hang, Pass, ""},
		{"and than any floor", expect("metric: max, above: 2s"), hang, Pass, ""},
	})
}

// gap replaces a counter's intervals by their sum, as after missed readings.
func (d drill) gap(from, until time.Duration, m record.Metric, growth int64, atLeast bool) {
	d.each(from, until, func(in *record.Interval) {
		delete(in.Counts, m)
		if in.Until() == until {
			if in.Gaps == nil {
				in.Gaps = map[record.Metric]record.Gap{}
			}
			in.Gaps[m] = record.Gap{From: from, Growth: growth, AtLeast: atLeast}
		}
	})
}

func TestMissingReadings(t *testing.T) {
	demand := func(growth int64, atLeast bool) func(drill) {
		return func(d drill) { d.gap(8*sec, 12*sec, record.DBDemand, growth, atLeast) }
	}
	killed := func(change func(drill)) func(drill) {
		return func(d drill) {
			change(d)
			d.run().Faults = []record.Fault{{Kind: "redis_kill", At: 8500 * ms, Until: 11 * sec}}
		}
	}
	lookups := func(misses int64, atLeast bool) func(drill) {
		return func(d drill) {
			d.gap(8*sec, 12*sec, record.RedisHits, 4000, atLeast)
			d.gap(8*sec, 12*sec, record.RedisMisses, misses, atLeast)
		}
	}
	noGauges := func(d drill) {
		d.Environment.Cores = 4
		d.each(8*sec, 12*sec, func(in *record.Interval) { in.Gauges = nil })
	}
	const (
		calmTotal = "metric: db_demand, below: 2000, total: true, during: calm" // 800 of it is exact
		ratio     = "metric: redis_hit_ratio, above: 90%"
		memory    = "metric: redis_memory, below: 2MB"
	)
	judgeAll(t, sec, []verdictCase{
		{
			"a gap inside is exact", expect("metric: db_demand, above: 6599, below: 6601, total: true"), demand(1000, false),
			Pass, "6,600",
		},
		{"a spike in a gap", expect("metric: db_demand, below: 200"), demand(60_000, false), Fail, ""},
		{"all of the range meets", expect(calmTotal), demand(1000, false), Pass, "between 800 and 1,800"},
		{"some of it does", expect(calmTotal), demand(5000, false), Invalid, "no data: between 800 and 5,800"},
		{
			"none of it does", expect("metric: db_demand, below: 700, total: true, during: calm"), demand(5000, false), Fail,
			"",
		},
		{
			"each window may hold it all", expect("metric: db_demand, below: 1000, each: 1s"), demand(1500, false), Invalid,
			"in 8–9 s",
		},
		{"or too little to matter", expect("metric: db_demand, below: 1000, each: 1s"), demand(900, false), Pass, ""},
		{
			"a restart leaves a ceiling open", expect("metric: db_demand, below: 200"), demand(400, true), Invalid,
			"at least 100/s",
		},
		{"but not a floor", expect("metric: db_demand, above: 90"), demand(400, true), Pass, ""},
		{
			"a source silent to the end", expect("metric: db_demand, below: 200"),
			func(d drill) { d.run().Intervals[59].Counts = nil }, Invalid, "",
		},
		{"but outside the window", expect(calmTotal), func(d drill) { d.run().Intervals[59].Counts = nil }, Pass, ""},
		{"a ratio that holds either way", expect(ratio + ", during: calm"), lookups(100, false), Pass, ""},
		{"a ratio that may not", expect(ratio + ", during: calm"), lookups(4000, false), Invalid, "between"},
		{"a ratio across a crash", expect(ratio), lookups(100, true), Invalid, ""},
		{"a ratio across a kill", expect(ratio), killed(lookups(100, true)), Pass, ""},
		{"whose cold start counts", expect(ratio), killed(lookups(20_000, true)), Fail, ""},
		{"a peak that was not seen", expect(memory), noGauges, Invalid, "at least 1 MB"},
		{"of a process that was killed", expect(memory), killed(noGauges), Pass, ""},
		{"CPU is at most every core", expect("metric: harness_cpu, below: 1.3"), noGauges, Pass, ""},
		{"which may be too much", expect("metric: harness_cpu, below: 1.1"), noGauges, Invalid, ""},
		{
			"windows finer than the record", expect("metric: db_demand, below: 1000, each: 100ms"), nil, Invalid,
			"cannot be cut",
		},
	})
}

// stall makes so many requests of each stream late, in the interval at a time.
func (d drill) stall(at time.Duration, n int64, lag, latency time.Duration) {
	d.each(at, at+1, func(in *record.Interval) {
		for i := range in.Streams {
			in.Streams[i].Lag = record.HistogramOf(map[time.Duration]int64{ms: 1000 - n, lag: n})
			in.Streams[i].Latency = record.HistogramOf(map[time.Duration]int64{ms: 1000 - n, latency: n})
		}
	})
}

func TestTheGeneratorIsJudgedInTheExpectationsWindow(t *testing.T) {
	stall := func(d drill) { d.stall(5*sec, 400, 400*ms, 410*ms) }
	const inCalm = "metric: p99, below: 200ms, during: calm"
	for _, c := range []struct {
		name, expect string
		change       func(drill)
		want         Verdict
		redo         bool
	}{
		{"a stall in the phase", inCalm, stall, Invalid, true},
		{"in another", "metric: p99, below: 200ms, during: peak", stall, Pass, false},
		{"in one window", "metric: p99, below: 200ms, each: 1s", stall, Invalid, true},
		{"at the percentile that is judged", "metric: max, below: 200ms", stall, Invalid, true},
		{"under a limit that was met", "metric: db_demand, below: 1000, during: calm", stall, Invalid, true},
		{"as the slowness that was asked for", "metric: max, above: 200ms", stall, Invalid, true},
		{
			"too short to explain the latency", "metric: max, below: 200ms", func(d drill) { d.stall(5*sec, 10, 20*ms, 900*ms) },
			Fail, false,
		},
		{"beside a slow window", "metric: p99, below: 200ms, each: 1s", func(d drill) {
			stall(d)
			d.stall(30*sec, 400, ms, 300*ms)
		}, Fail, false},
		{"beside failures", inCalm, func(d drill) { stall(d); d.spoil(30*sec, 31*sec, record.Failed, 0.5) }, Invalid, false},
		{"beside a problem", inCalm, func(d drill) { stall(d); d.run().Problems = []string{"Redis died"} }, Invalid, false},
		{
			"a few unsent", "metric: availability, above: 99.99%", func(d drill) { d.spoil(0, sec, record.Unsent, 0.03) },
			Invalid, true,
		},
		{
			"unsent under a floor", "metric: p99, below: 200ms, each: 1s",
			func(d drill) { d.spoil(0, sec, record.Unsent, 0.03) }, Invalid, true,
		},
		{"a burst after the stall", "metric: db_demand, below: 130, each: 1s", func(d drill) {
			stall(d)
			d.count(6*sec, 7*sec, record.DBDemand, 140)
		}, Invalid, true},
	} {
		d := newDrill(sec, c.expect)
		c.change(d)
		r := JudgeRun(&d.Header, d.run())
		if r.Verdict != c.want || r.Redo != c.redo || r.Overloaded != (c.want == Invalid) {
			t.Errorf("%s: %s, redo %v, overloaded %v: %q", c.name, r.Verdict, r.Redo, r.Overloaded, r.Reasons)
		}
	}
}

func TestRequestsInFlightAreNeitherGoodNorBad(t *testing.T) {
	d := newDrill(sec, "metric: availability, above: 99%", "metric: p99, below: 15ms, each: 1s")
	d.spoil(4*sec, 5*sec, record.Unfinished, 0.5)
	d.stop(5*sec, record.Interrupted)
	if r := JudgeRun(&d.Header, d.run()); len(r.Reasons) != 1 || r.Checks[0].Value != 1 {
		t.Errorf("availability %v: %q", r.Checks[0].Value, r.Reasons)
	}
}

func TestAbortRulesSeeGapsAndTimeouts(t *testing.T) {
	const flood = "{metric: db_demand, above: 1000, for: 5s}"
	for _, c := range []struct {
		name, rule string
		change     func(drill)
		want       string // empty if it must not fire
	}{
		{"a flood in a gap", flood, func(d drill) {
			d.gap(10*sec, 16*sec, record.DBDemand, 12_000, false)
		}, "aborted at 16 s"},
		{"a calm gap", flood, func(d drill) { d.gap(10*sec, 16*sec, record.DBDemand, 600, false) }, ""},
		{"gap after gap", flood, func(d drill) {
			d.gap(10*sec, 13*sec, record.DBDemand, 6000, false)
			d.gap(13*sec, 16*sec, record.DBDemand, 6000, true)
		}, "aborted at 16 s"},
		{"a restart does not clear it", flood, func(d drill) {
			d.count(10*sec, 17*sec, record.DBDemand, 2000)
			d.gap(13*sec, 14*sec, record.DBDemand, 10, true)
		}, "aborted at 16 s"},
		{"timeouts", "{metric: p99, above: 5s, for: 2s}", func(d drill) {
			d.spoil(10*sec, 20*sec, record.TimedOut, 0.5)
		}, "aborted at 12 s"},
	} {
		d := newDrill(sec)
		c.change(d)
		watch, got := NewAbortMonitor([]Abort{settings.Must[Abort](c.rule)}, d.Streams), ""
		for i := 0; i < len(d.run().Intervals) && got == ""; i++ {
			got, _ = watch.Add(d.run().Intervals[i])
		}
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
