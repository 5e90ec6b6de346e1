package runner

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/internal/stack"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// sampled gives each 100 ms interval's count of a total that rises by one a
// millisecond, or -1 where there is none. upset interferes with the nth reading.
func sampled(t *testing.T, upset func(n int, stats *stack.Stats)) (counts []int64) {
	synctest.Test(t, func(t *testing.T) {
		s := &scenarios.Scenario{Common: scenarios.Common{Duration: 600 * time.Millisecond, Interval: 100 * time.Millisecond}}
		t0, n := time.Now(), 0
		samples := startSampling(t.Context(), []probe{{read: func(context.Context) stack.Stats {
			stats := stack.Stats{Counts: map[record.Metric]int64{}}
			upset(n, &stats)
			if n++; stats.Counts != nil {
				stats.Counts[record.DBQueries] += 1000 + time.Since(t0).Milliseconds()
			}
			return stats
		}}}, t0, s)
		for from := time.Duration(0); from < s.Duration; from += s.Interval {
			in := record.Interval{From: from, Length: s.Interval}
			samples.fill(&in)
			count, ok := in.Counts[record.DBQueries]
			if !ok {
				count = -1
			}
			counts = append(counts, count)
		}
		samples.wait()
	})
	return counts
}

func TestSamplerInventsNoSpikeAndNoZero(t *testing.T) {
	for name, tc := range map[string]struct {
		upset func(int, *stack.Stats)
		want  []int64
	}{
		"a late reading": {func(n int, _ *stack.Stats) {
			if n == 2 {
				time.Sleep(100 * time.Millisecond)
			}
		}, []int64{100, 100, 100, 100, 100, 100}},
		"a failed reading": {func(n int, s *stack.Stats) {
			if n == 2 {
				s.Counts = nil
			}
		}, []int64{100, -1, -1, 100, 100, 100}},
		"a restart": {func(n int, s *stack.Stats) {
			if n >= 3 {
				s.Counts[record.DBQueries] = -1250
			}
		}, []int64{100, 100, -1, 100, 100, 100}},
	} {
		if got := sampled(t, tc.upset); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}
