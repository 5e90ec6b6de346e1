package compare

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// answered is a stream's interval in which every request has one outcome, status and latency.
func answered(count int64, outcome record.Metric, status string, latency time.Duration) record.Stream {
	s := record.Stream{Counts: map[record.Metric]int64{record.Offered: count, outcome: count}}
	if status != "" {
		s.Statuses = map[string]int64{status: count}
	}
	if outcome != record.Failed {
		s.Latency = record.HistogramOf(map[time.Duration]int64{latency: count})
	}
	return s
}

// twoStreams is a sound record in which the stream cart is 0.5% of the traffic.
func twoStreams() *record.Record {
	rec := &record.Record{Header: record.Header{
		Format: 2, Scenario: "shop", Repeats: 5, Streams: []string{"detail", "cart"}, Settings: map[string]string{},
		Variants:    []record.Variant{{Name: "shop", MustExist: []string{"detail", "cart"}}},
		Environment: record.Environment{Service: "http://shop.test"},
		Duration:    4 * time.Second, Interval: time.Second, Timeout: time.Second,
	}}
	detail := answered(995, record.OK, "200", 50*time.Millisecond)
	cart := answered(5, record.OK, "200", 50*time.Millisecond)
	for repeat := range rec.Repeats {
		run := record.Run{
			Start: record.Start{Variant: "shop", Repeat: repeat, Seed: uint64(repeat)},
			End:   record.End{Ending: record.Finished},
		}
		for from := time.Duration(0); from < rec.Duration; from += time.Second {
			run.Intervals = append(run.Intervals, record.Interval{
				From: from, Length: time.Second, Streams: []record.Stream{detail, cart},
				Counts: map[record.Metric]int64{record.DBDemand: 100, record.RedisCommands: 1000},
			})
		}
		rec.Runs = append(rec.Runs, run)
	}
	return rec
}

// An edit changes one side.
type edit func(*record.Record)

func all(edits ...edit) edit {
	return func(rec *record.Record) {
		for _, e := range edits {
			e(rec)
		}
	}
}

// serve replaces a stream's answers in the first so many runs.
func serve(stream string, runs int, outcome record.Metric, status string, latency time.Duration) edit {
	return func(rec *record.Record) {
		index := slices.Index(rec.Streams, stream)
		answers := answered(rec.Runs[0].Intervals[0].Streams[index].Counts[record.Offered], outcome, status, latency)
		eachInterval(rec.Runs[:runs], func(i *record.Interval) { i.Streams[index] = answers })
	}
}

func slow(stream string, runs int, latency time.Duration) edit {
	return serve(stream, runs, record.OK, "200", latency)
}

func asFormat1(rec *record.Record) {
	rec.Format, rec.Variants[0].MustExist = 1, nil
	eachInterval(rec.Runs, func(i *record.Interval) {
		for s := range i.Streams {
			i.Streams[s].Statuses = nil
		}
	})
}

func TestEachStreamAndEachRunCounts(t *testing.T) {
	const ms = time.Millisecond
	unchanged := all()
	lostRoute := serve("cart", 5, record.NotFound, "404", 50*ms)
	deadCart := serve("cart", 5, record.Failed, "500", 0)
	dead := all(deadCart, serve("detail", 5, record.Failed, "500", 0))
	timeouts := serve("cart", 5, record.TimedOut, "", time.Second)
	absentKeys := func(rec *record.Record) {
		rec.Settings["traffic.cart.keys.absent"], rec.Variants[0].MustExist = "random", nil
	}
	missedReading := func(rec *record.Record) {
		delete(rec.Runs[0].Intervals[1].Counts, record.DBDemand)
		delete(rec.Runs[0].Intervals[2].Counts, record.DBDemand)
	}
	gap := func(atLeast bool) edit {
		return all(missedReading, func(rec *record.Record) {
			rec.Runs[0].Intervals[2].Gaps = map[record.Metric]record.Gap{
				record.DBDemand: {From: time.Second, Growth: 200, AtLeast: atLeast},
			}
		})
	}
	// tail gives 2% of the main stream another outcome and latency.
	tail := func(outcome record.Metric, latency time.Duration) edit {
		return func(rec *record.Record) {
			s := answered(995, record.OK, "200", 0)
			s.Counts[record.OK] -= 20
			s.Counts[outcome] += 20
			s.Latency = record.HistogramOf(map[time.Duration]int64{50 * ms: 975, latency: 20})
			eachInterval(rec.Runs, func(i *record.Interval) { i.Streams[0] = s })
		}
	}
	// burst slows the second of four seconds in the first so many runs.
	burst := func(runs int, latency time.Duration) edit {
		return func(rec *record.Record) {
			for _, run := range rec.Runs[:runs] {
				run.Intervals[1].Streams[0] = answered(995, record.OK, "200", latency)
			}
		}
	}
	// rare slows 0.5% of the main stream, which is too few for its p99.
	rare := func(rec *record.Record) {
		s := answered(995, record.OK, "200", 0)
		s.Latency = record.HistogramOf(map[time.Duration]int64{ms: 990, 800 * ms: 5})
		eachInterval(rec.Runs, func(i *record.Interval) { i.Streams[0] = s })
	}
	// late makes the generator as late as the answers, as a build that takes every processor does.
	late := func(rec *record.Record) {
		eachInterval(rec.Runs, func(i *record.Interval) { i.Streams[0].Lag = i.Streams[0].Latency })
	}
	long := func(rec *record.Record) {
		rec.Duration *= 5
		for r := range rec.Runs {
			run := &rec.Runs[r]
			run.Intervals = slices.Repeat(run.Intervals, 5)
			for i := range run.Intervals {
				run.Intervals[i].From = time.Duration(i) * time.Second
			}
		}
	}
	silentCart := func(rec *record.Record) {
		eachInterval(rec.Runs, func(i *record.Interval) { i.Streams[1] = record.Stream{} })
	}
	sometimesDead := serve("cart", 2, record.Failed, "500", 0)
	lenient := func(rec *record.Record) { rec.MaxLag = time.Second }
	fast := all(slow("detail", 5, ms), slow("cart", 5, ms))

	for _, c := range []struct {
		name       string
		base, next edit
		want       Verdict
		says       string
	}{
		{"no change", unchanged, unchanged, Pass, ""},
		{
			"a slow minor stream", unchanged, slow("cart", 5, 800*ms), Regression,
			"p50 of cart (typical window): 50 ms → 800 ms",
		},
		{"a dead minor stream", unchanged, deadCart, Regression, "availability of cart: 100% → 0%"},
		{"a lost route", unchanged, lostRoute, Regression, "not_found of cart: 0% → 100%"},
		{"a lost route in format 1", asFormat1, all(lostRoute, asFormat1), Regression, "not_found of cart: 0% → 100%"},
		{
			"a 404 that a rule calls ok", unchanged, serve("cart", 5, record.OK, "404", 50*ms), Regression,
			"status 404 of cart",
		},
		{
			"another success", unchanged, serve("cart", 5, record.OK, "204", 50*ms), Regression,
			"status 204 of cart: 0% → 100%",
		},
		{
			"20 commands for one", unchanged, func(rec *record.Record) { count(rec, record.RedisCommands, 20_000) },
			Regression, "redis_commands: 1/request → 20/request, ×20",
		},

		{"both dead", dead, dead, TooFewRuns, "stream detail works on neither side"},
		{"both dead in one stream", deadCart, deadCart, TooFewRuns, "stream cart works on neither side"},
		{"dead in two ways", deadCart, serve("cart", 5, record.Failed, "503", 0), TooFewRuns, "works on neither side"},
		{
			"an invalid run undoes no regression", func(rec *record.Record) { rec.Runs[0].Problems = []string{"it broke"} },
			lostRoute, Regression, "repeat 0 is invalid: it broke",
		},
		{"both time out in one stream", timeouts, timeouts, TooFewRuns, "stream cart works on neither side"},
		{"both 404 in one stream", lostRoute, lostRoute, TooFewRuns, "100% of the requests got a 404"},
		{"both 404 in format 1", all(lostRoute, asFormat1), all(lostRoute, asFormat1), TooFewRuns, "got a 404"},
		{"a dead base", lostRoute, unchanged, TooFewRuns, "no baseline"},
		{"404s for absent keys", all(absentKeys, lostRoute), all(absentKeys, lostRoute), Pass, ""},
		{"the same in format 1", all(absentKeys, lostRoute, asFormat1), all(absentKeys, lostRoute, asFormat1), Pass, ""},
		{"products for absent keys", all(absentKeys, lostRoute), absentKeys, Regression, "ok of cart: 0% → 100%"},
		{"format 1 against format 2", asFormat1, unchanged, Pass, "only one side holds HTTP statuses"},

		{"a missed reading", unchanged, missedReading, TooFewRuns, "db_demand: measured in some runs only, or in part"},
		{
			"missed on both sides", missedReading, missedReading, TooFewRuns,
			"db_demand: measured in some runs only, or in part",
		},
		{"a gap of known growth", unchanged, gap(false), Pass, ""},
		{"a gap of unknown growth", unchanged, gap(true), TooFewRuns, "db_demand: measured in some runs only, or in part"},

		{
			"timeouts for slow answers", tail(record.OK, 950*ms), tail(record.TimedOut, time.Second),
			Regression, "p99 (whole run): 950 ms → over 1 s",
		},
		{"as many timeouts", tail(record.TimedOut, time.Second), tail(record.TimedOut, time.Second), Pass, ""},

		{
			"slow in two runs", unchanged, slow("detail", 2, 600*ms), Regression,
			"50 ms → 270 ms, +440%",
		},
		{"slow in one run", unchanged, slow("detail", 1, 600*ms), TooFewRuns, "in 1 of 5 runs, at worst 600 ms"},
		{"slow in part of two runs", unchanged, burst(2, 600*ms), Regression, "in 2 of 5 runs, at worst 600 ms"},
		{"slow in part of one run", unchanged, burst(1, 600*ms), TooFewRuns, "in 1 of 5 runs, at worst 600 ms"},
		{"a slow base run", slow("detail", 1, 600*ms), unchanged, Pass, ""},
		{"a slow base run hides no doubling", slow("detail", 1, 600*ms), slow("detail", 5, 100*ms), TooFewRuns, "p50"},
		{"nor a larger change", slow("detail", 1, 600*ms), slow("detail", 5, 200*ms), Regression, "p50"},
		{"a short stall", fast, all(fast, burst(1, 9*ms)), Pass, ""},
		{"short stalls in two runs", fast, all(fast, burst(2, 8*ms)), TooFewRuns, "in 2 of 5 runs, at worst 8 ms"},
		{"a short stall on each side", all(fast, burst(1, 8*ms)), all(fast, burst(2, 8*ms)), Pass, ""},
		{
			"a quarter of a long run is no stall", all(fast, long), all(fast, burst(1, 8*ms), long), TooFewRuns,
			"in 1 of 5 runs",
		},
		{
			"a build that makes the generator late", all(fast, lenient), all(fast, lenient, burst(2, 30*ms), late),
			TooFewRuns, "in 2 of 5 runs, at worst 30 ms",
		},
		{
			"a tiny stream, slow in two runs", slow("cart", 5, ms/5), all(slow("cart", 5, ms/5), slow("cart", 2, 12*ms/5)),
			TooFewRuns, "p50 of cart",
		},
		{"a tail beyond p99", fast, all(fast, rare), Regression, "mean: 1 ms → "},
		{"a stream that sent nothing", silentCart, silentCart, TooFewRuns, "stream cart sent no request"},
		{"both dead in two runs", sometimesDead, sometimesDead, TooFewRuns, "true answer in repeat 0"},
		{"a longer one", fast, all(fast, burst(1, 12*ms)), TooFewRuns, "at worst 12 ms"},
		{"a short stall in every run", fast, all(fast, burst(5, 9*ms)), Regression, "p99 (whole run): 1 ms → 9 ms"},
		{"under the floor", slow("detail", 5, ms/10), slow("detail", 5, ms/6), Pass, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			base, next := twoStreams(), twoStreams()
			c.base(base)
			c.next(next)
			r := compared(t, base, next)
			said := strings.Join(slices.Concat(r.Reasons, r.Notes), "\n")
			if r.Verdict != c.want || !strings.Contains(said, c.says) {
				t.Errorf("got %s, want %s and %q in:\n%s", r.Verdict, c.want, c.says, said)
			}
			checkFiguresAgree(t, r)
			if _, err := json.Marshal(r); err != nil {
				t.Error(err)
			}
		})
	}
}

// checkFiguresAgree holds each row's change to its two figures and its interval.
func checkFiguresAgree(t *testing.T, r Result) {
	t.Helper()
	const rounding = 1e-9
	for _, row := range r.Rows {
		if row.Change == nil {
			continue
		}
		spec := metricSpec{metric: row.Metric}
		if math.Abs(spec.cost(*row.Base)*(1+*row.Change)-spec.cost(*row.New)) > rounding {
			t.Errorf("the change is not that of the figures: %s", row)
		}
		if row.Low != nil && (*row.Change < *row.Low-rounding || *row.Change > *row.High+rounding) {
			t.Errorf("the change is outside its interval: %s", row)
		}
	}
}

func TestLatencyLimitsCanBeSet(t *testing.T) {
	const ms = time.Millisecond
	base, doubled, stalled := twoStreams(), twoStreams(), twoStreams()
	slow("detail", 5, ms)(base)
	slow("detail", 5, 2*ms)(doubled)
	slow("detail", 5, ms)(stalled)
	stalled.Runs[0].Intervals[1].Streams[0] = answered(995, record.OK, "200", 9*ms)
	for name, c := range map[string]struct {
		next   *record.Record
		limits Limits
		want   Verdict
	}{
		"default floors":  {doubled, Limits{}, Regression},
		"higher floors":   {doubled, Limits{Floors: map[record.Metric]time.Duration{"p50": 2 * ms, "p99": 2 * ms}}, Pass},
		"default stall":   {stalled, Limits{}, Pass},
		"no stall at all": {stalled, Limits{Stall: new(time.Duration)}, TooFewRuns},
	} {
		if r, err := Compare(Side{Record: base}, Side{Record: c.next}, c.limits); err != nil || r.Verdict != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, r.Verdict, err, c.want)
		}
	}

	if metric, floor, err := ParseFloor("P99 = 1.5ms"); metric != "p99" || floor != 1500*time.Microsecond || err != nil {
		t.Errorf("got %s, %v, %v", metric, floor, err)
	}
	for _, text := range []string{"", "p99", "p99=5", "p99=5%", "p99=-1ms", "db_demand=1ms"} {
		if _, _, err := ParseFloor(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestInputsAndSourcesMustMatch(t *testing.T) {
	reads := func(digest string) edit {
		return func(rec *record.Record) {
			rec.Settings["traffic.cart.keys.file"] = "keys.txt"
			if digest != "" {
				rec.Inputs = map[string]string{"cart": digest}
			}
		}
	}
	source := func(name string) edit {
		return func(rec *record.Record) { rec.Environment.Sources = map[string]string{"db_queries": name} }
	}
	for _, c := range []struct {
		name          string
		base, next    edit
		refusal, note string
	}{
		{"the same keys", reads("aa"), reads("aa"), "", ""},
		{"other keys", reads("aa"), reads("bb"), "contents of the key file or trace of stream cart: aa → bb", ""},
		{"format 1 has no digest", all(reads(""), asFormat1), reads("bb"), "", "base does not record what its key files"},
		{"another source", source("MySQL"), source("Prometheus"), "source of db_queries: MySQL → Prometheus", ""},
		{"format 1 words it differently", all(source("status counters"), asFormat1), source("MySQL"), "", ""},
		{"other streams", all(), func(rec *record.Record) { rec.Streams[1] = "basket" }, "streams: ", ""},
	} {
		base, next := twoStreams(), twoStreams()
		c.base(base)
		c.next(next)
		r, err := Compare(Side{Record: base}, Side{Record: next}, Limits{})
		if c.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: got %v, want %q", c.name, err, c.refusal)
			}
		} else if err != nil || r.Verdict != Pass || !strings.Contains(strings.Join(r.Notes, "\n"), c.note) {
			t.Errorf("%s: got %s, %q, %v", c.name, r.Verdict, r.Notes, err)
		}
	}
}
