package loadgen

import (
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// evenPlan is one evenly spaced stream, so that counts are exact.
func evenPlan(rate units.Rate, duration time.Duration) Plan {
	return Plan{
		Streams:  []Stream{{Name: "s", Rate: Steady(rate), Arrivals: "uniform"}},
		Keyspace: 1000, Duration: duration, Timeout: time.Second, Interval: time.Second, Seed: 1,
	}
}

// fatal is the part of testing.T that rapid.T shares.
type fatal interface{ Fatal(...any) }

func mustNew(t fatal, p Plan) *Generator {
	g, err := New(p)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func mustSchedule(t fatal, p Plan) schedule {
	g := mustNew(t, p)
	s, err := newSchedule(g.plan, g.pickers)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func drain(t fatal, s schedule) (all []Request) {
	for c := s.earliest(); c.head.At != never; c = s.earliest() {
		all = append(all, c.head)
		c.advance()
	}
	if err := s.close(); err != nil {
		t.Fatal(err)
	}
	return all
}

// requestsOf lists a plan's requests without a clock.
func requestsOf(t fatal, p Plan) []Request { return drain(t, mustSchedule(t, p)) }

type linkFunc func(Request)

func (f linkFunc) Send(batch []Request) {
	for _, r := range batch {
		f(r)
	}
}

// A timeline is the intervals of a run.
type timeline []record.Interval

func (tl *timeline) add(i record.Interval) { *tl = append(*tl, i) }

func (tl timeline) count(m record.Metric) (n int64) {
	for _, interval := range tl {
		for _, s := range interval.Streams {
			n += s.Counts[m]
		}
	}
	return n
}

// named sums the statuses or the causes of the whole timeline.
func (tl timeline) named(of func(record.Stream) map[string]int64) map[string]int64 {
	sum := map[string]int64{}
	for _, interval := range tl {
		for _, s := range interval.Streams {
			for name, n := range of(s) {
				sum[name] += n
			}
		}
	}
	return sum
}

func (tl timeline) expectCauses(t *testing.T, want map[string]int64) {
	t.Helper()
	if got := tl.named(func(s record.Stream) map[string]int64 { return s.Causes }); !maps.Equal(got, want) {
		t.Errorf("causes = %v, want %v", got, want)
	}
}

func (tl timeline) latency() (h record.Histogram) {
	for _, interval := range tl {
		h = record.Sum(h, interval.Streams[0].Latency)
	}
	return h
}

type counts = map[record.Metric]int64

// expect checks the given totals, and what holds of every run.
func (tl timeline) expect(t *testing.T, want counts) {
	t.Helper()
	for metric, n := range want {
		if got := tl.count(metric); got != n {
			t.Errorf("%s = %d, want %d", metric, got, n)
		}
	}
	var from time.Duration
	for _, interval := range tl {
		if interval.From != from {
			t.Errorf("an interval from %v follows one until %v", interval.From, from)
		}
		from += interval.Length
		for _, s := range interval.Streams {
			var sum int64
			for _, outcome := range record.Outcomes {
				sum += max(s.Counts[outcome], 0)
			}
			if sum != s.Counts[record.Offered] || s.Latency.Count() != sum-s.Counts[record.Failed]-s.Counts[record.Unsent]-s.Counts[record.Unfinished] {
				t.Errorf("at %v, %v and %d latencies do not add up", interval.From, s.Counts, s.Latency.Count())
			}
			var explained int64
			for _, n := range s.Causes {
				explained += n
			}
			if explained != s.Counts[record.Failed] {
				t.Errorf("at %v, the causes %v do not add up to %d", interval.From, s.Causes, s.Counts[record.Failed])
			}
		}
	}
}

// An answer is what a pretend service does with its nth request.
type answer func(n int, r Request) (after time.Duration, result Result)

// simulate runs a plan on a fake clock. A service that answers after never does not.
func simulate(t *testing.T, p Plan, serve answer) (tl timeline) {
	synctest.Test(t, func(t *testing.T) {
		g, n, start := mustNew(t, p), 0, time.Now().Add(p.Settle)
		link := linkFunc(func(r Request) {
			after, result := serve(n, r)
			if n++; after != never {
				time.AfterFunc(after, func() { g.Done(r, result) })
			}
		})
		err := g.Run(t.Context(), start, Direct(link), func(i record.Interval) {
			if now := time.Since(start); now < i.From+i.Length || now > i.From+i.Length+p.Timeout+2*bookkeeping {
				t.Errorf("the interval from %v closed at %v", i.From, now)
			}
			tl.add(i)
		})
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute) // answers that come after the run are harmless
	})
	return tl
}

func expectNear(t *testing.T, what string, got, want, within time.Duration) {
	t.Helper()
	if (got - want).Abs() > within {
		t.Errorf("%s = %v, want %v within %v", what, got, want, within)
	}
}

func keysOf(requests []Request) (keys []string) {
	for _, r := range requests {
		keys = append(keys, r.Key)
	}
	return slices.Clip(keys)
}
