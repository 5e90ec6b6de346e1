package diagnose

import (
	"slices"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// blind removes counts from some intervals, or all the counts if none is named.
func blind(intervals []record.Interval, metrics ...record.Metric) {
	if len(metrics) == 0 {
		metrics = record.ServerCounts
	}
	for _, in := range intervals {
		for _, m := range metrics {
			delete(in.Counts, m)
		}
	}
}

func TestASilentSourceIsNoOutage(t *testing.T) {
	stall := later(func(s *state) { s.stalled = true })
	intervals := keep(simulate(5_000, time.Second, stall), record.RedisHits, record.RedisMisses, record.DBQueries)
	blind(intervals[10:14])
	if e := check(t, intervals, want{Undetermined, 10, 14, "does not say why"})[0]; e.Suspects != nil {
		t.Errorf("suspects %v", e.Suspects)
	}
	want := []record.Metric{record.RedisHits, record.RedisMisses, record.DBQueries}
	if partial := Diagnose(intervals).Partial; !slices.Equal(partial, want) {
		t.Errorf("partly measured: %v, want %v", partial, want)
	}
}

func TestAnUnseenExpiryIsNoColdCache(t *testing.T) {
	intervals := simulate(5_000, time.Second, batch, reloading)
	blind(intervals[10:11])
	check(t, intervals, want{Undetermined, 11, 14, "expired unseen"})
}

func TestUnseenChurnIsNoAvalanche(t *testing.T) {
	intervals := simulate(5_000, time.Second, always(func(s *state) { s.expired = 0.5 }), reloading)
	blind(intervals[:8], record.RedisExpired)
	check(t, intervals, want{Other, 10, 14, ""})
}

func TestSteadyDatabaseReadsHaveNotRisen(t *testing.T) {
	check(t, keep(simulate(5_000, time.Second, always(func(s *state) { s.many = 0.07 })), record.DBDemand))
}

func TestAnUntimedDatabaseIsNotCleared(t *testing.T) {
	intervals := simulate(5_000, time.Second, later(func(s *state) { s.stalled = true }))
	blind(intervals, record.DBBusyTime)
	check(t, intervals, want{Other, 10, 14, "cannot be ruled out"})
}

func TestAShortGapLosesNothing(t *testing.T) {
	intervals := simulate(5_000, 250*time.Millisecond, batch, reloading)
	gap := intervals[40:44]
	growth := record.NewWindow(gap).Count(record.RedisExpired)
	blind(gap, record.RedisExpired)
	gap[3].Gaps = map[record.Metric]record.Gap{record.RedisExpired: {From: gap[0].From, Growth: growth}}
	check(t, intervals, want{Avalanche, 10, 14, "against 0/s"})
	if _, changed := gap[0].Counts[record.RedisExpired]; changed {
		t.Error("the record was changed")
	}
}
