package loadgen

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/cachedrill/cachedrill/loadgen/internal/runtest"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type counts = runtest.Counts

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
	s, err := newSchedule(g.plan, g.streams)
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

// An answer is what a pretend service does with its nth request.
type answer func(n int, r Request) (after time.Duration, result Result)

// simulate runs a plan on a fake clock. An answer that comes after never is not given.
func simulate(t *testing.T, p Plan, serve answer) (tl runtest.Timeline) {
	synctest.Test(t, func(t *testing.T) {
		g, n, start := mustNew(t, p), 0, time.Now().Add(p.Settle)
		var driver *DirectDriver
		link := linkFunc(func(r Request) {
			after, result := serve(n, r)
			n++
			if after != never {
				time.AfterFunc(after, func() { driver.Done(r, result) })
			}
		})
		driver = Direct(link)
		err := g.Run(t.Context(), start, driver, func(i record.Interval) {
			if now := time.Since(start); now < i.From+i.Length || now > i.From+i.Length+p.Timeout+2*collectEvery {
				t.Errorf("the interval from %v closed at %v", i.From, now)
			}
			tl.Add(i)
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

// expected is the mean number of requests in [from, until), over all shards.
func expected(p Plan, from, until time.Duration) (count float64) {
	for _, s := range p.Streams {
		count += s.Expected(from, min(until, p.Duration))
	}
	return count
}
