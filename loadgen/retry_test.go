package loadgen

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// failUntil fails at once every attempt before the given one, and answers that.
func failUntil(good uint8) answer {
	return func(_ int, r Request) (time.Duration, Result) {
		if r.Attempt < good {
			return 0, Result{Outcome: Failed, Cause: Refused}
		}
		return 0, Result{}
	}
}

func TestBackoff(t *testing.T) {
	for name, c := range map[string]struct {
		retries Retries
		want    counts
		latency time.Duration
	}{
		"it doubles": {
			Retries{Attempts: 3, Backoff: 100 * ms}, counts{record.OK: 100, record.Retries: 300}, 700 * ms,
		},
		"up to its limit": {
			Retries{Attempts: 3, Backoff: 100 * ms, MaxBackoff: 150 * ms}, counts{record.OK: 100}, 400 * ms,
		},
		"a failure stands if the pause would pass the timeout": {
			Retries{Attempts: 3, Backoff: 200 * ms},
			counts{record.Failed: 100, record.Refused: 100, record.Retries: 200, record.RetriesRefused: 0},
			0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := evenPlan(100, time.Second)
			p.Retries, c.want[record.Offered] = &c.retries, 100
			tl := simulate(t, p, failUntil(3))
			tl.Expect(t, c.want)
			expectNear(t, "max", tl.Latency().Max(), c.latency, 6*ms)
			expectNear(t, "lag", tl[0].Streams[0].Lag.Max(), 0, 2*ms)
		})
	}
}

func TestJitterIsSeededAndSpreadsRetries(t *testing.T) {
	pauses := func(seed uint64, order []int) map[time.Duration]time.Duration {
		p := evenPlan(1, time.Second)
		p.Seed, p.Retries = seed, &Retries{Attempts: 1, Backoff: 100 * ms, Jitter: 0.5}
		r := newRetrier(p, new(eventQueue))
		for _, at := range order {
			r.scheduleRetry(&Request{At: time.Duration(at)}, 0)
		}
		byRequest := map[time.Duration]time.Duration{}
		for _, retry := range r.pending {
			byRequest[retry.At] = retry.due
		}
		return byRequest
	}
	order := make([]int, 1000)
	for i := range order {
		order[i] = i
	}
	first := pauses(1, order)
	slices.Reverse(order)
	if !maps.Equal(first, pauses(1, order)) || maps.Equal(first, pauses(2, order)) {
		t.Error("the pauses must follow from the seed, whatever the order of failures")
	}
	sorted := slices.Sorted(maps.Values(first))
	expectNear(t, "the shortest", sorted[0], 51*ms, ms)
	expectNear(t, "the median", sorted[len(sorted)/2], 75*ms, 3*ms)
	expectNear(t, "the longest", sorted[len(sorted)-1], 99*ms, ms)
}

func budgetPlan(rate units.Rate, duration time.Duration) Plan {
	p := evenPlan(rate, duration)
	p.Retries = &Retries{Attempts: 1, After: 200 * ms, Budget: new(units.Ratio(0.1)), BudgetWindow: time.Second}
	return p
}

func TestARefusedRetryLeavesTheLastOutcome(t *testing.T) {
	tl := simulate(t, budgetPlan(100, 2*time.Second), failUntil(1))
	tl.Expect(t, counts{
		record.OK: 20, record.Retries: 20, record.RetriesRefused: 180, record.Failed: 180, record.Refused: 180,
	})

	// A client that has abandoned an attempt does not see its answer.
	tl = simulate(t, budgetPlan(100, 2*time.Second), func(int, Request) (time.Duration, Result) {
		return 300 * ms, Result{}
	})
	tl.Expect(t, counts{record.OK: 20, record.Retries: 20, record.RetriesRefused: 180, record.TimedOut: 180})
}

func TestASlowClientSavesUpForARetry(t *testing.T) {
	tl := simulate(t, budgetPlan(1, 30*time.Second), failUntil(1))
	tl.Expect(t, counts{record.Retries: 3, record.RetriesRefused: 27})
}

// After 9 s of calm everything fails for 1 s. That second earns 100 retries, and one window has saved 100 more.
func TestShardsTogetherHaveOneBudget(t *testing.T) {
	for _, shards := range []int{1, 4} {
		var retries int64
		for i := range shards {
			p := budgetPlan(1000, 10*time.Second)
			p.Shard = record.Shard{Index: i, Count: shards}
			tl := simulate(t, p, func(_ int, r Request) (time.Duration, Result) {
				if r.At < 9*time.Second {
					return 0, Result{}
				}
				return 0, Result{Outcome: Failed}
			})
			retries += tl.Count(record.Retries)
		}
		if retries < 195 || retries > 205 {
			t.Errorf("%d shards made %d retries, want about 200", shards, retries)
		}
	}
}

func TestRetrySettingsThatCannotWork(t *testing.T) {
	for want, retries := range map[string]Retries{
		"retries.backoff (1s) must be less than the timeout": {Backoff: time.Second},
		"max_backoff goes with backoff":                      {MaxBackoff: ms},
		"max_backoff (1ms) must be at least backoff (2ms)":   {Backoff: 2 * ms, MaxBackoff: ms},
	} {
		p := evenPlan(1, time.Second)
		p.Retries = &retries
		err := retries.Check()
		if err == nil {
			_, err = New(p)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
