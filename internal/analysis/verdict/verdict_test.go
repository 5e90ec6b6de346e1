package verdict

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

// A drill is a healthy minute of two streams at 1,000/s each, to be spoilt.
type drill struct{ *record.Record }

func newDrill(interval time.Duration, expect ...string) drill {
	rec := &record.Record{Header: record.Header{
		Repeats: 1, Shard: record.Shard{Count: 1}, Duration: 60 * sec, Timeout: sec, Interval: interval,
		Streams: []string{"shoppers", "scraper"}, Variants: []record.Variant{{Name: "v"}},
		Phases: []record.Phase{{Name: "calm", Until: 10 * sec}, {Name: "peak", From: 10 * sec, Until: 60 * sec}},
	}}
	for _, text := range expect {
		rec.Variants[0].Expect = append(rec.Variants[0].Expect, settings.Must[record.Expectation]("{"+text+"}"))
	}
	run := record.Run{Start: record.Start{Variant: "v"}, End: record.End{Ending: record.Finished}}
	n := int64(interval / ms)
	fast := record.HistogramOf(map[time.Duration]int64{ms: n})
	for from := time.Duration(0); from < rec.Duration; from += interval {
		run.Intervals = append(run.Intervals, record.Interval{
			From: from, Length: interval,
			Streams: []record.Stream{
				{Counts: map[record.Metric]int64{record.Offered: n, record.OK: n}, Latency: fast, Lag: fast},
				{Counts: map[record.Metric]int64{record.Offered: n, record.NotFound: n}, Latency: fast, Lag: fast},
			},
			Counts: map[record.Metric]int64{
				record.DBDemand: n / 10, record.RedisHits: n, record.RedisMisses: 0,
				record.RedisErrors: 0,
			},
			Gauges: map[record.Metric]float64{record.HarnessCPU: 1, record.RedisMemory: 1e6},
		})
	}
	rec.Runs = []record.Run{run}
	return drill{rec}
}

func (d drill) run() *record.Run { return &d.Runs[0] }

func (d drill) each(from, until time.Duration, change func(*record.Interval)) {
	intervals := d.run().Between(from, until)
	for i := range intervals {
		change(&intervals[i])
	}
}

// spoil gives a share of both streams' requests another outcome.
func (d drill) spoil(from, until time.Duration, outcome record.Metric, share float64) {
	made := map[[2]int64]record.Histogram{} // making one is slow under the race detector
	d.each(from, until, func(in *record.Interval) {
		for i, answer := range []record.Metric{record.OK, record.NotFound} {
			s := &in.Streams[i]
			n := int64(share * float64(s.Counts[record.Offered]))
			s.Counts[answer] -= n
			s.Counts[outcome] += n
			key := [2]int64{s.Counts[answer], s.Counts[record.TimedOut]}
			if _, ok := made[key]; !ok {
				made[key] = record.HistogramOf(map[time.Duration]int64{ms: key[0], sec: key[1]})
			}
			s.Latency = made[key]
		}
	})
}

func (d drill) count(from, until time.Duration, m record.Metric, n int64) {
	d.each(from, until, func(in *record.Interval) { in.Counts[m] = n })
}

func (d drill) silence(from, until time.Duration) {
	d.each(from, until, func(in *record.Interval) { clear(in.Streams) })
}

func (d drill) stop(at time.Duration, ending record.Ending) {
	d.run().Intervals, d.run().Ending = d.run().Between(0, at), ending
}

type verdictCase struct {
	name   string
	expect []string
	change func(drill)
	want   Verdict
	says   string // in the headline, the reasons or what a check found
}

func judgeAll(t *testing.T, interval time.Duration, cases []verdictCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			d := newDrill(interval, c.expect...)
			if c.change != nil {
				c.change(d)
			}
			result := Judge(d.Record)
			said := slices.Concat(result.Reasons, result.Notes)
			for _, run := range result.Runs {
				said = append(append(said, run.Headline), run.Reasons...)
				for _, check := range run.Checks {
					said = append(said, check.Found)
				}
			}
			if text := strings.Join(said, "\n"); result.Verdict != c.want || !strings.Contains(text, c.says) {
				t.Errorf("got %s, want %s and %q, in:\n%s", result.Verdict, c.want, c.says, text)
			}
		})
	}
}

func expect(expectations ...string) []string { return expectations }

func TestExpectations(t *testing.T) {
	burst := func(d drill) { d.spoil(20*sec, 22*sec, record.Failed, 1) }
	judgeAll(t, 500*ms, []verdictCase{
		{"nothing expected", nil, nil, NotJudged, "not judged: availability 100%"},
		{"a burst hides in the average", expect("metric: failed, below: 5%"), burst, Pass, "3.3%"},
		{
			"but not from each", expect("metric: failed, below: 5%, each: 1s"), burst, Fail,
			"100% in 20–21 s (missed in 2 of 60 windows)",
		},
		{"another phase", expect("metric: failed, below: 5%, each: 1s, during: calm"), burst, Pass, ""},
		{"the last window is whole", expect("metric: db_demand, below: 300, each: 7s"), func(d drill) {
			d.count(59500*ms, 60*sec, record.DBDemand, 1400)
		}, Pass, "in 53–60 s"},
		{"below is strict", expect("metric: db_demand, below: 100"), nil, Fail, "100/s in 0–60 s"},
		{"above is strict", expect("metric: ok, above: 50%"), nil, Fail, ""},
		{
			"rounding hides nothing", expect("metric: db_demand, below: 100"),
			func(d drill) { d.count(0, 1, record.DBDemand, 51) }, Fail, "100.0167/s",
		},
		{"a range", expect("metric: db_demand, above: 90, below: 110"), nil, Pass, "passed"},
		{"a share of one stream", expect("metric: ok, above: 97%, traffic: [shoppers]"), nil, Pass, ""},
		{"a share of all", expect("metric: ok, above: 97%"), nil, Fail, "50%"},
		{"a total", expect("metric: db_demand, below: 6000, total: true"), nil, Fail, "6,000 in"},
		{
			"shed queries are wanted", expect("metric: db_wanted, below: 1000, each: 1s"),
			func(d drill) { d.count(5*sec, 6*sec, record.DBShed, 500) }, Fail, "1,100/s in 5–6 s",
		},
		{"CPU is a mean", expect("metric: harness_cpu, below: 1.1"), func(d drill) {
			d.run().Intervals[3].Gauges[record.HarnessCPU] = 2
		}, Pass, ""},
		{"memory is a peak", expect("metric: redis_memory, below: 2MB"), func(d drill) {
			d.run().Intervals[3].Gauges[record.RedisMemory] = 3e6
		}, Fail, "3 MB"},
		{"nothing stale", expect("metric: stale_max, below: 100ms"), nil, Pass, ""},
		{"something stale", expect("metric: stale_max, below: 100ms"), func(d drill) {
			d.run().Intervals[3].Streams[0].Staleness = record.HistogramOf(map[time.Duration]int64{300 * ms: 1})
		}, Fail, "300 ms"},
		{
			"timeouts are in the percentiles", expect("metric: p95, below: 1s", "metric: availability, above: 80%"),
			func(d drill) { d.spoil(0, 60*sec, record.TimedOut, 0.1) }, Fail, "expected p95 below 1s",
		},
	})
}

func TestNoDataIsNotAPass(t *testing.T) {
	quiet := func(d drill) { d.silence(0, 10*sec) }
	judgeAll(t, sec, []verdictCase{
		{"latency of no requests", expect("metric: p99, below: 15ms, during: calm"), quiet, Invalid, "no requests in 0–10 s"},
		{"errors of no requests", expect("metric: failed, below: 1, during: calm"), quiet, Invalid, "no requests"},
		{"each skips idle windows", expect("metric: p99, below: 15ms, each: 1s"), quiet, Pass, ""},
		{"not measured", expect("metric: local_hit_ratio, above: 80%"), nil, Invalid, "not measured"},
		{
			"one window not measured", expect("metric: db_demand, below: 1000, each: 1s"),
			func(d drill) { d.run().Intervals[7].Counts = nil }, Invalid, "not measured in 7–8 s",
		},
		{
			"staleness of a user's service", expect("metric: stale, below: 1"),
			func(d drill) { d.Environment.Service = "http://shop" }, Invalid, "staleness",
		},
		{"nothing scheduled", nil, func(d drill) { d.silence(0, 60*sec) }, Invalid, "no request was scheduled"},
	})
}

func TestADeadServiceNeverPasses(t *testing.T) {
	refuse := func(share float64) func(drill) {
		return func(d drill) { d.spoil(10*sec, 60*sec, record.Failed, share) }
	}
	const ceiling = "metric: p99, below: 15ms, during: peak"
	wrong := func(d drill) { d.spoil(0, sec, record.Wrong, 0.001) }
	judgeAll(t, sec, []verdictCase{
		{"wrong answers", nil, wrong, Fail, "expected no wrong answers: 2 in"},
		{"wrong answers allowed", expect("metric: wrong, below: 1%"), wrong, Pass, ""},
		{
			"fast refusals", expect(ceiling), refuse(0.02), Fail,
			"availability at least 99% during peak (implied by a latency ceiling): 98%",
		},
		{"exactly 99%", expect(ceiling), refuse(0.01), Pass, ""},
		{"its own availability", expect(ceiling, "metric: availability, above: 90%"), refuse(0.02), Pass, ""},
		{
			"availability of another phase", expect(ceiling, "metric: availability, above: 90%, during: calm"), refuse(0.02),
			Fail, "",
		},
		{
			"no latency at all", expect(ceiling, "metric: availability, above: 1%"), refuse(1), Fail,
			"every request failed in 10–60 s",
		},
		{
			"nothing answered", expect("metric: db_demand, below: 1000"),
			func(d drill) { d.spoil(0, 60*sec, record.TimedOut, 1) }, Fail, "nothing was answered: timed_out 120,000",
		},
	})
}

func TestValidityAndEndings(t *testing.T) {
	fails, late := expect("metric: db_demand, below: 1"), expect("metric: db_demand, below: 1000, during: peak")
	lag := func(d drill) {
		d.each(0, 2*sec, func(in *record.Interval) {
			in.Streams[0].Lag = record.HistogramOf(map[time.Duration]int64{50 * ms: 1000})
		})
	}
	judgeAll(t, sec, []verdictCase{
		{"0.1% unsent", nil, func(d drill) { d.spoil(0, 60*sec, record.Unsent, 0.001) }, NotJudged, ""},
		{
			"more unsent comes before failing", fails, func(d drill) { d.spoil(0, 60*sec, record.Unsent, 0.002) }, Invalid,
			"could not send 0.2%",
		},
		{"lag", nil, lag, Invalid, "lag p99 was 50 ms"},
		{"lag allowed", nil, func(d drill) { lag(d); d.MaxLag = 100 * ms }, NotJudged, ""},
		{"a fault's error", nil, func(d drill) {
			d.run().Faults = []record.Fault{{Kind: "redis_down", Error: "no traffic"}}
		}, Invalid, "redis_down at 0 s: no traffic"},
		{"a problem", nil, func(d drill) { d.run().Problems = []string{"Redis died"} }, Invalid, "Redis died"},
		{"outcomes do not add up", nil, func(d drill) {
			d.run().Intervals[0].Streams[0].Counts[record.OK]++
		}, Invalid, "add up to 120,001"},
		{"short without a reason", nil, func(d drill) { d.stop(5*sec, record.Finished) }, Invalid, "ended after 5 s of 60 s"},
		{"aborted", late, func(d drill) { d.stop(5*sec, record.Aborted) }, Fail, "abort rule after 5 s"},
		{"interrupted comes first", fails, func(d drill) { lag(d); d.stop(20*sec, record.Interrupted) }, Interrupted, ""},
		{
			"half a phase meets nothing", late, func(d drill) { d.stop(20*sec, record.Lost) }, Interrupted,
			"but the run stopped at 20 s",
		},
		{"a run is missing", nil, func(d drill) { d.Repeats = 2 }, Interrupted, "only 1 of 2 runs"},
		{"a run is missing after an abort", nil, func(d drill) { d.Repeats = 2; d.stop(5*sec, record.Aborted) }, Fail, ""},
		{"no run", nil, func(d drill) { d.Runs = nil }, Interrupted, ""},
		{"a lone shard", fails, func(d drill) { d.Shard.Count = 3 }, NotJudged, "judged after cachedrill merge"},
		{"a lone shard that lags", nil, func(d drill) { lag(d); d.Shard.Count = 3 }, Invalid, ""},
	})
	for v, want := range map[Verdict]int{NotJudged: 0, Pass: 0, Fail: 1, Invalid: 3, Interrupted: 130} {
		if v.ExitCode() != want {
			t.Errorf("%s exits with %d, want %d", v, v.ExitCode(), want)
		}
	}
}

func TestHeadlines(t *testing.T) {
	spike := func(d drill) { d.count(10*sec, 60*sec, record.DBDemand, 90_000) }
	collapse := func(d drill) { spike(d); d.spoil(10*sec, 60*sec, record.TimedOut, 0.9) }
	const harm = "metric: db_demand, above: 50k, during: peak"
	judgeAll(t, sec, []verdictCase{
		{"expected and seen", expect(harm), collapse, Pass, "collapsed, as expected"},
		{"users were served", expect(harm), spike, Pass, "database spiked, as expected"},
		{"expected, not seen", expect(harm), nil, Fail, "failed"},
		{"seen, not expected", expect("metric: offered, above: 1000"), collapse, Fail, "implied by the limit on offered"},
		{"a sign of life is no harm", expect("metric: db_demand, above: 0"), nil, Pass, "passed"},
		{
			"a few lost", expect("metric: availability, below: 99.9%"),
			func(d drill) { d.spoil(0, 60*sec, record.Failed, 0.01) }, Pass, "lost requests, as expected",
		},
	})
}
