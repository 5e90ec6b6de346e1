package runner

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func TestARunMadeAgainHidesNoBadAttempt(t *testing.T) {
	const ms = time.Millisecond
	type samples = map[time.Duration]int64
	runOf := func(latency, lag samples, queries int64) []record.Interval {
		return []record.Interval{{
			Length: time.Second, Counts: map[record.Metric]int64{record.DBQueries: queries},
			Streams: []record.Stream{{
				Counts:  map[record.Metric]int64{record.Offered: 1000, record.OK: 1000},
				Latency: record.HistogramOf(latency), Lag: record.HistogramOf(lag),
			}},
		}}
	}
	stall := samples{0: 970, 30 * ms: 30}
	for name, c := range map[string]struct {
		latency samples
		queries int64
		want    string
	}{
		"only the stall and its burst": {samples{ms: 940, 50 * ms: 60}, 20, ""},
		"slow throughout":              {samples{12 * ms: 970, 42 * ms: 30}, 10, "its p50 of 12"},
		"a slow tail":                  {samples{ms: 950, 400 * ms: 50}, 10, "its p99 of 40"},
		"a stampede":                   {samples{ms: 970, 31 * ms: 30}, 900, "its 900 database queries"},
	} {
		t.Run(name, func(t *testing.T) {
			h := &record.Header{Duration: time.Second, Timeout: time.Second, Streams: []string{"all"}}
			run := record.Run{Intervals: runOf(samples{ms: 1000}, samples{0: 1000}, 10)}
			run.Ending = record.Finished
			discarded := discardOrKeep(h, &run, []attempt{{intervals: runOf(c.latency, stall, c.queries)}})
			got := strings.Join(run.Problems, " ")
			if discarded != nil || !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAStallThatOnlyABusyStreamSawExplainsASmallOne(t *testing.T) {
	const ms = time.Millisecond
	type samples = map[time.Duration]int64
	runOf := func(busy, small samples) []record.Interval {
		return []record.Interval{{Length: time.Second, Streams: []record.Stream{
			{Latency: record.HistogramOf(busy), Lag: record.HistogramOf(busy)},
			{Latency: record.HistogramOf(small), Lag: record.HistogramOf(samples{0: 8})},
		}}}
	}
	stalled, calm := samples{ms: 985, 10 * ms: 10, 30 * ms: 5}, runOf(samples{ms: 1000}, samples{ms: 8})
	streams := []string{"pages", "cart"}
	if harm := unexplainedHarm(runOf(stalled, samples{ms: 7, 35 * ms: 1}), calm, streams); harm != "" {
		t.Errorf("one request in the stall: %s", harm)
	}
	if harm := unexplainedHarm(runOf(stalled, samples{12 * ms: 8}), calm, streams); !strings.Contains(harm, "cart") {
		t.Errorf("a small stream that is slow throughout: %q", harm)
	}
}
