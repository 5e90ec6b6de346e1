package compare

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

var steady = usual.with(func(b *build) { b.noise = 0 })

func compared(t *testing.T, base, next *record.Record) Result {
	t.Helper()
	r, err := Compare(Side{Record: base}, Side{Record: next}, Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func twins() (base, next *record.Record) {
	s := newSimulator()
	return s.record(steady, 5), s.record(steady, 5)
}

func eachInterval(runs []record.Run, change func(*record.Interval)) {
	for _, run := range runs {
		for i := range run.Intervals {
			change(&run.Intervals[i])
		}
	}
}

// turn makes n good answers of each interval into another outcome.
func turn(runs []record.Run, outcome record.Metric, n int64) {
	eachInterval(runs, func(i *record.Interval) {
		i.Streams[0].Counts[record.OK] -= n
		i.Streams[0].Counts[outcome] += n
	})
}

func count(rec *record.Record, m record.Metric, n int64) {
	eachInterval(rec.Runs, func(i *record.Interval) { i.Counts[m] = n })
}

func forgetDemand(rec *record.Record) {
	eachInterval(rec.Runs, func(i *record.Interval) { delete(i.Counts, record.DBDemand) })
}

func TestVerdicts(t *testing.T) {
	type rec = *record.Record
	for _, c := range []struct {
		name   string
		change func(base, next rec)
		want   Verdict
		says   string
	}{
		{"no change", func(_, _ rec) {}, Pass, ""},
		{"no demand on either side", func(a, b rec) { count(a, record.DBDemand, 0); count(b, record.DBDemand, 0) }, Pass, ""},
		{"demand from nothing", func(a, b rec) {
			count(a, record.DBDemand, 0)
			count(b, record.DBDemand, 50)
		}, Regression, "db_demand: 0/s → 50/s"},
		{"less demand", func(_, b rec) { count(b, record.DBDemand, 10) }, Pass, ""},
		{"queries stand in for demand", func(a, b rec) {
			forgetDemand(a)
			forgetDemand(b)
			count(a, record.DBQueries, 100)
			count(b, record.DBQueries, 120)
		}, Regression, "db_queries: 100/s → 120/s, +20%"},
		{"measured on neither side", func(a, b rec) { forgetDemand(a); forgetDemand(b) }, Pass, "db_demand was not measured"},
		{"measured on one side", func(_, b rec) { forgetDemand(b) }, TooFewRuns, "db_demand: measured in some runs only"},
		{"hit ratio", func(_, b rec) {
			count(b, record.RedisHits, 980)
			count(b, record.RedisMisses, 20)
		}, Regression, "hit_ratio: 99% → 98%, +100% misses"},
		{"hits moved to a local cache", func(_, b rec) {
			count(b, record.RedisHits, 90)
			count(b, record.LocalHits, 900)
		}, Pass, ""},
		{"availability", func(_, b rec) { turn(b.Runs, record.Degraded, 1) }, Regression, "availability: 100% → 99.9%"},
		{"nothing answered", func(_, b rec) {
			turn(b.Runs, record.Failed, 1000)
			eachInterval(b.Runs, func(i *record.Interval) { i.Streams[0].Latency = record.Histogram{} })
		}, Regression, "availability: 100% → 0%"},
		{"one collapse is no stall", func(_, b rec) { turn(b.Runs[:1], record.TimedOut, 500) }, TooFewRuns, "availability"},
		{
			"wrong answers in one run", func(_, b rec) { turn(b.Runs[:1], record.Wrong, 1) }, Regression,
			"wrong answers that the base did not",
		},
		{"one stalled run", func(_, b rec) {
			eachInterval(b.Runs[:1], func(i *record.Interval) {
				i.Streams[0].Latency = record.HistogramOf(map[time.Duration]int64{time.Second / 2: 1000})
			})
		}, TooFewRuns, "far worse than the base in 1 of 5 runs, at worst 500 ms"},
		{"two repeats", func(a, b rec) {
			a.Runs, a.Repeats = a.Runs[:2], 2
			count(b, record.DBDemand, 9000)
		}, TooFewRuns, "2 of the 3 paired runs"},
		{"an invalid run", func(_, b rec) {
			b.Runs[3].Problems = []string{"Redis would not start"}
		}, TooFewRuns, "repeat 3 is invalid: Redis would not start"},
		{
			"an interrupted run", func(a, _ rec) { a.Runs[4].Ending = record.Interrupted }, TooFewRuns,
			"repeat 4 is interrupted",
		},
		{"one run made again", func(_, b rec) { b.Runs[1].Redos = 1 }, Pass, "0 base and 1 new runs were made again"},
		{
			"new runs made again", func(_, b rec) { b.Runs[1].Redos, b.Runs[3].Redos = 1, 1 }, TooFewRuns,
			"taking its processors",
		},
		{"both made again", func(a, b rec) { a.Runs[0].Redos, b.Runs[3].Redos = 1, 2 }, Pass, "1 base and 2 new runs"},
		{"runs never made", func(_, b rec) { b.Runs = b.Runs[:4] }, TooFewRuns, "only 4 of its 5 runs"},
		{"no runs", func(_, b rec) { b.Runs = nil }, TooFewRuns, "only 0 of its 5 runs"},
		{"new aborted", func(_, b rec) { b.Runs = b.Runs[:1]; b.Runs[0].Ending = record.Aborted }, Regression, "abort rule"},
		{"base aborted", func(a, _ rec) { a.Runs[4].Ending = record.Aborted }, TooFewRuns, "no baseline"},
		{"paired by seed, not order", func(_, b rec) { slices.Reverse(b.Runs) }, Pass, ""},
		{"--set", func(_, b rec) { b.Sets = []string{"cache.ttl=1m"} }, Pass, "--set cache.ttl: not set → 1m"},
		{"other expectations", func(_, b rec) { b.Settings["variants.after.expect.0.below"] = "5ms" }, Pass, ""},
		{"another machine", func(_, b rec) { b.Environment.Cores = 64 }, Pass, "different machines"},
	} {
		base, next := twins()
		c.change(base, next)
		r := compared(t, base, next)
		said := strings.Join(slices.Concat(r.Reasons, r.Changes, r.Notes), "\n")
		if r.Verdict != c.want || !strings.Contains(said, c.says) {
			t.Errorf("%s: got %s, want %s and %q in:\n%s", c.name, r.Verdict, c.want, c.says, said)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, change := range map[string]func(*record.Record){
		"traffic.shoppers.rate: 1000 → 2000": func(r *record.Record) { r.Settings["traffic.shoppers.rate"] = "2000" },
		"variants.after.cache.ttl: not set":  func(r *record.Record) { r.Settings["variants.after.cache.ttl"] = "1m" },
		"scenario: sale → other":             func(r *record.Record) { r.Scenario = "other" },
		"scale: 1 → 0.2":                     func(r *record.Record) { r.Environment.Scale = 0.2 },
		"redis server: local → embedded":     func(r *record.Record) { r.Environment.Redis = "embedded" },
		"database server: local → docker":    func(r *record.Record) { r.Environment.DB = "docker" },
		"link: direct → http":                func(r *record.Record) { r.Environment.Link = "http" },
		"merge them first":                   func(r *record.Record) { r.Shard.Count = 3 },
		"no variant is in both":              func(r *record.Record) { r.Variants[0].Name = "x" },
		"same --seed":                        func(r *record.Record) { r.Runs = r.Runs[:1]; r.Runs[0].Seed = 99 },
	} {
		base, next := twins()
		change(next)
		_, err := Compare(Side{Record: base}, Side{Record: next}, Limits{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// twoVariants is one record whose variant name has 15% more demand than after.
func twoVariants(name string) *record.Record {
	s := newSimulator()
	rec := s.record(steady, 5)
	rec.Variants = append(rec.Variants, record.Variant{Name: name})
	rec.Settings["variants.after.mitigations.bloom.false_positive"] = "0.01%"
	rec.Settings["variants."+name+".mitigations.bloom.false_positive"] = "1%"
	for _, run := range s.record(steady.with(func(b *build) { b.demand = 1.15 }), 5).Runs {
		run.Variant = name
		rec.Runs = append(rec.Runs, run)
	}
	return rec
}

func TestTwoVariantsOfOneRecord(t *testing.T) {
	rec := twoVariants("loose")
	base, next := Side{Record: rec, Variant: "after"}, Side{Record: rec, Variant: "loose"}
	r, err := Compare(base, next, Limits{})
	if err != nil || r.Verdict != Regression ||
		!slices.Equal(r.Changes, []string{"mitigations.bloom.false_positive: 0.01% → 1%"}) {
		t.Errorf("got %s, %q, %v", r.Verdict, r.Changes, err)
	}
	r, err = Compare(base, next, Limits{Tolerances: map[record.Metric]float64{record.DBQueries: 0.2}})
	if err != nil || r.Verdict != Pass {
		t.Errorf("with a wider tolerance: %s, %v", r.Verdict, err)
	}
	next.Variant = "lose"
	_, err = Compare(base, next, Limits{})
	if err == nil || !strings.Contains(err.Error(), `no variant "lose"`) {
		t.Error(err)
	}
}

func TestIntervalAgainstTables(t *testing.T) {
	// Differences of -0.2 to 0.2 have a standard error of 0.0707. With 4 degrees
	// of freedom, t is 3.747 at 1% and 2.132 at 5%.
	base := []float64{1, 1, 1, 1, 1}
	if low := lowerBound(base, []float64{0.8, 0.9, 1, 1.1, 1.2}, 0, 0.01); math.Abs(math.Log1p(low)+0.26495) > 1e-4 {
		t.Errorf("the lower bound is %v", low)
	}
	if high := upperBound(base, []float64{1, 1.1, 1.2, 1.3, 1.4}, 0.05); math.Abs(high-0.35075) > 1e-4 {
		t.Errorf("the upper bound is %v", high)
	}
}

func TestParseTolerance(t *testing.T) {
	for text, want := range map[string]float64{
		"p99=20%": 0.2, "P99 = 0.2": 0.2, "db_queries=250%": 2.5,
		"hit_ratio=0%": 0,
	} {
		if _, got, err := ParseTolerance(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "p99", "p99=20", "p99=5ms", "p99=-1%", "p99=NaN%", "p99=Inf%", "p98=20%"} {
		if _, _, err := ParseTolerance(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
