package db

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// oversleep is a query whose wake-up comes late.
func oversleep(by time.Duration) query {
	return func(ctx context.Context, due time.Time) (time.Duration, error) {
		time.Sleep(time.Until(due) + by)
		return 0, ctx.Err()
	}
}

func TestCapacityIsConnectionsOverQueryTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var counts counter.Set
		p := newPool(Settings{Connections: 5, QueryTime: 10 * time.Millisecond}, &counts)
		start := time.Now()
		var queries sync.WaitGroup
		for n := range 1000 {
			queries.Go(func() { must(t, p.run(t.Context(), oversleep(time.Duration(n%4)*time.Millisecond))) })
		}
		queries.Wait()
		if rate := 1000 / time.Since(start).Seconds(); math.Abs(rate-500) > 5 {
			t.Errorf("%.0f queries a second, want 500", rate)
		}
		if busy := counts.Read()[record.DBBusyTime]; math.Abs(float64(busy)-10e6) > 1e5 {
			t.Errorf("connections were held for %d µs, want 10 s", busy)
		}
	})
}

func TestNetworkDelayAddsToTheQueryTime(t *testing.T) {
	const ms = time.Millisecond
	for name, kind := range map[string]func(*pool, context.Context, func(context.Context) error) error{
		"read": (*pool).read, "write": (*pool).write,
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPool(Settings{Connections: 1, QueryTime: 10 * ms}, new(counter.Set))
			// each gives the mean time of queries whose statements take so long.
			each := func(statement time.Duration) time.Duration {
				began := time.Now()
				for range 100 {
					must(t, kind(p, t.Context(), func(context.Context) error {
						time.Sleep(statement)
						return nil
					}))
				}
				return (time.Since(began) / 100).Round(ms)
			}
			for _, step := range []struct {
				what                      string
				impaired, statement, want time.Duration
			}{
				{"calm", 0, 1 * ms, 10 * ms},
				{"on a busy machine", 0, 6 * ms, 10 * ms},
				{"8 ms away", 1800 * ms, 9 * ms, 18 * ms},
				{"30 ms away", 3900 * ms, 31 * ms, 40 * ms},
				{"busy after the fault", 0, 6 * ms, 10 * ms},
			} {
				p.network.impair(step.impaired)
				if got := each(step.statement); (got - step.want).Abs() > step.want/40 {
					t.Errorf("a %s, %s, took %v, want %v", name, step.what, got, step.want)
				}
			}
		})
	}
}

func TestQueriesWaitInLineUntilTheirDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(Settings{Connections: 1, QueryTime: 100 * time.Millisecond}, new(counter.Set))
		var ran []int
		var queries sync.WaitGroup
		for n := range 6 {
			ctx, cancel := context.WithTimeout(t.Context(), 250*time.Millisecond)
			defer cancel()
			queries.Go(func() {
				err := p.run(ctx, func(ctx context.Context, due time.Time) (time.Duration, error) {
					ran = append(ran, n)
					return oversleep(0)(ctx, due)
				})
				// The third starts in time and ends late, and is not cancelled.
				if timedOut := errors.Is(err, context.DeadlineExceeded); timedOut != (n >= 3) {
					t.Errorf("query %d: %v", n, err)
				}
			})
			synctest.Wait()
		}
		queries.Wait()
		if !slices.Equal(ran, []int{0, 1, 2}) {
			t.Errorf("queries ran in the order %v", ran)
		}
	})
}

func TestARestingConnectionStandsForAFractionOfOne(t *testing.T) {
	const ms = time.Millisecond
	for delay, want := range map[time.Duration]float64{0: 50, 10 * ms: 25} {
		synctest.Test(t, func(t *testing.T) {
			half := Settings{Connections: 1, QueryTime: 20 * ms, Rest: 10 * ms}
			p := newPool(half, new(counter.Set))
			delayed := func(ctx context.Context, due time.Time) (time.Duration, error) {
				time.Sleep(time.Until(due) + delay)
				return delay, ctx.Err()
			}
			start := time.Now()
			must(t, p.run(t.Context(), delayed))
			if took := time.Since(start); took != 10*ms+delay {
				t.Errorf("a query with a delay of %v took %v", delay, took)
			}
			var queries sync.WaitGroup
			for range 999 {
				queries.Go(func() { must(t, p.run(t.Context(), delayed)) })
			}
			queries.Wait()
			if rate := 1000 / time.Since(start).Seconds(); math.Abs(rate-want) > 0.1 {
				t.Errorf("%.1f queries a second with a delay of %v, want %v", rate, delay, want)
			}
		})
	}
}
