package loadgen

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/loadgen/internal/runtest"
	"github.com/cachedrill/cachedrill/record"
)

// hangingDriver answers in a millisecond, but for every tenth request. Those fail
// when ctx ends, as they do in a service that is being stopped.
func hangingDriver(ctx context.Context) (driver *DirectDriver) {
	n := 0
	driver = Direct(linkFunc(func(r Request) {
		if n%10 == 0 {
			context.AfterFunc(ctx, func() { driver.Done(r, Result{Outcome: Failed}) })
		} else {
			time.AfterFunc(ms, func() { driver.Done(r, Result{}) })
		}
		n++
	}))
	return driver
}

func TestAStoppedRunKeepsWhatItKnows(t *testing.T) {
	for name, c := range map[string]struct {
		timeout, stop time.Duration
		want          counts
		length        time.Duration
	}{
		"within the timeout": {
			30 * time.Second, 2552 * ms,
			counts{record.Offered: 255, record.OK: 229, record.Unfinished: 26, record.TimedOut: 0},
			2550 * ms,
		},
		"with part of an interval past it": {
			time.Second, 2552 * ms,
			counts{record.Offered: 255, record.OK: 229, record.Unfinished: 10, record.TimedOut: 16},
			2550 * ms,
		},
		"after the last request": {
			30 * time.Second, 9 * time.Second,
			counts{record.Offered: 500, record.OK: 450, record.Unfinished: 50, record.TimedOut: 0},
			5 * time.Second,
		},
		"before the first": {time.Second, 0, counts{record.Offered: 0}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := evenPlan(100, 5*time.Second)
				p.Timeout = c.timeout
				g, start := mustNew(t, p), time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), c.stop)
				defer cancel()
				var tl runtest.Timeline
				if err := g.Run(ctx, start, hangingDriver(ctx), tl.Add); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("err = %v", err)
				}
				expectNear(t, "return", time.Since(start), c.stop, longestPause)
				c.want[record.Failed] = 0
				tl.Expect(t, c.want)
				var length time.Duration
				for _, interval := range tl {
					length += interval.Length
				}
				expectNear(t, "the length of the timeline", length, c.length, 0)
			})
		})
	}
}

func TestProgressShowsOpenIntervalsAndChangesNothing(t *testing.T) {
	run := func(watch func(g *Generator, closed *runtest.Timeline)) (tl runtest.Timeline) {
		synctest.Test(t, func(t *testing.T) {
			p := evenPlan(5000, 3*time.Second)
			p.Timeout = 30 * time.Second
			g := mustNew(t, p)
			watch(g, &tl)
			if err := g.Run(t.Context(), time.Now(), hangingDriver(t.Context()), tl.Add); err != nil {
				t.Fatal(err)
			}
		})
		return tl
	}
	var shownIn2s runtest.Timeline
	calls := 0
	watched := run(func(g *Generator, closed *runtest.Timeline) {
		g.OnProgress(func(open []record.Interval) {
			calls++
			if open[0].From != time.Duration(len(*closed))*time.Second {
				t.Errorf("after %d closed intervals, the oldest open one is from %v", len(*closed), open[0].From)
			}
			if g.Now() < 2500*ms {
				shownIn2s = open
			}
		})
	})
	shownIn2s.Expect(t, counts{record.Offered: 10000, record.OK: 9000, record.Unfinished: 1000})
	if calls < 4*31 || calls > 4*33 {
		t.Errorf("%d calls in 32 s", calls)
	}
	watched.Expect(t, counts{record.OK: 13500, record.TimedOut: 1500, record.Unfinished: 0})
	if plain := run(func(*Generator, *runtest.Timeline) {}); !reflect.DeepEqual(plain.Latency(), watched.Latency()) {
		t.Error("showing progress changed the latencies")
	}
}
