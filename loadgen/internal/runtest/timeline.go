// Package runtest checks the intervals of a run, for the tests of the generator and of its drivers.
package runtest

import (
	"maps"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A Timeline is the intervals of a run.
type Timeline []record.Interval

// Add appends an interval.
func (tl *Timeline) Add(i record.Interval) { *tl = append(*tl, i) }

// Count is the total of a metric.
func (tl Timeline) Count(m record.Metric) (n int64) {
	for _, interval := range tl {
		for _, s := range interval.Streams {
			n += s.Counts[m]
		}
	}
	return n
}

// ExpectCauses checks the total of each cause of failure.
func (tl Timeline) ExpectCauses(t *testing.T, want map[string]int64) {
	t.Helper()
	got := map[string]int64{}
	for _, interval := range tl {
		for _, s := range interval.Streams {
			for cause, n := range s.Causes {
				got[cause] += n
			}
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("causes = %v, want %v", got, want)
	}
}

// Latency is that of the first stream.
func (tl Timeline) Latency() (h record.Histogram) {
	for _, interval := range tl {
		h = record.Sum(h, interval.Streams[0].Latency)
	}
	return h
}

// Counts are totals by metric.
type Counts = map[record.Metric]int64

// Expect checks the given totals, and what holds of every run.
func (tl Timeline) Expect(t *testing.T, want Counts) {
	t.Helper()
	for metric, n := range want {
		if got := tl.Count(metric); got != n {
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
			untimed := s.Counts[record.Failed] + s.Counts[record.Unsent] + s.Counts[record.Unfinished]
			if sum != s.Counts[record.Offered] || s.Latency.Count() != sum-untimed {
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
