package probe

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

const (
	sampledInterval = 100 * time.Millisecond
	sampledDuration = 600 * time.Millisecond
)

// sampled follows a total that rises by 100 in the middle of each interval, in a
// run that stops after length. interfere may spoil the reading for each boundary.
// An interval shows as its count, "-" if it has none, or as the gap that it ends:
// "200@1" grew by 200 since boundary 1, and "200+@1" by at least that.
func sampled(t *testing.T, length time.Duration, interfere func(boundary int, stats *meter.Stats)) string {
	var shown []string
	synctest.Test(t, func(t *testing.T) {
		s := &scenarios.Scenario{Common: scenarios.Common{Duration: sampledDuration, Interval: sampledInterval}}
		t0 := time.Now().Add(time.Second)
		boundary := func() int { return int(time.Since(t0).Round(sampledInterval) / sampledInterval) }
		read := func(ctx context.Context) meter.Stats {
			stats := meter.Stats{Counts: map[record.Metric]int64{}}
			interfere(boundary(), &stats)
			if stats.Counts == nil || ctx.Err() != nil {
				return meter.Stats{}
			}
			stats.Counts[record.DBQueries] += int64(1000 + 100*boundary())
			return stats
		}
		ctx, stop := context.WithCancel(t.Context())
		samples := Start(ctx, []Probe{{Read: read}}, t0, s)
		time.Sleep(time.Until(t0.Add(length)))
		if length == sampledDuration {
			time.Sleep(time.Second)
		}
		stop()
		for from := time.Duration(0); from < length; from += s.Interval {
			in := record.Interval{From: from, Length: min(s.Interval, length-from)}
			samples.Fill(&in)
			shown = append(shown, showCount(in, record.DBQueries))
		}
		samples.Wait()
	})
	return strings.Join(shown, " ")
}

func showCount(in record.Interval, m record.Metric) string {
	count, counted := in.Counts[m]
	gap, ends := in.Gaps[m]
	switch {
	case counted && ends:
		return "both"
	case counted:
		return fmt.Sprint(count)
	case ends && gap.AtLeast:
		return fmt.Sprintf("%d+@%d", gap.Growth, gap.From/sampledInterval)
	case ends:
		return fmt.Sprintf("%d@%d", gap.Growth, gap.From/sampledInterval)
	}
	return "-"
}

func TestSamplerLosesNothingAndInventsNothing(t *testing.T) {
	failAt := func(failing int) func(int, *meter.Stats) {
		return func(n int, s *meter.Stats) {
			if n == failing {
				s.Counts = nil
			}
		}
	}
	for name, c := range map[string]struct {
		interfere func(int, *meter.Stats)
		want      string
	}{
		"a failed reading": {failAt(2), "100 - 200@1 100 100 100"},
		"a failed first":   {failAt(0), "- 100 100 100 100 100"},
		"a failed last":    {failAt(6), "100 100 100 100 100 -"},
		"a late reading": {func(n int, _ *meter.Stats) {
			time.Sleep(time.Millisecond)
			if n == 2 {
				time.Sleep(60 * time.Millisecond)
			}
		}, "100 - 200@1 100 100 100"},
		"a source that is always slow": {func(int, *meter.Stats) {
			time.Sleep(40 * time.Millisecond)
		}, "100 100 100 100 100 100"},
		"a break": {func(n int, s *meter.Stats) {
			if n >= 3 {
				s.Breaks = map[record.Metric]int{record.DBQueries: 1}
			}
		}, "100 100 100+@2 100 100 100"},
		"a total that falls": {func(n int, s *meter.Stats) {
			if n >= 3 {
				s.Counts[record.DBQueries] = -1250
			}
		}, "100 100 0+@2 100 100 100"},
	} {
		if got := sampled(t, sampledDuration, c.interfere); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSamplerKeepsItsReadingsWhenTheRunIsCutShort(t *testing.T) {
	if got := sampled(t, 270*time.Millisecond, func(int, *meter.Stats) {}); got != "100 100 100" {
		t.Errorf("got %q", got)
	}
}

func TestACounterThatBeginsInTheRunCountsFromZero(t *testing.T) {
	c := newCounters(meter.Stats{
		Counts: map[record.Metric]int64{record.Served: 5},
		Breaks: map[record.Metric]int{record.DBDemand: 0}, // it exists, but could not be read
	}, true)
	in := record.Interval{Length: sampledInterval, Counts: map[record.Metric]int64{}}
	totals := map[record.Metric]int64{record.Served: 9, record.LockWaits: 3, record.DBDemand: 900}
	c.add(&in, meter.Stats{Counts: totals}, true)
	if waits, demand := showCount(in, record.LockWaits), showCount(in, record.DBDemand); waits != "3" || demand != "-" {
		t.Errorf("got %s lock waits and a demand of %s", waits, demand)
	}
}

func TestANamedSourceThatRestartsOrFallsSilentIsNoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// flaky restarts after its second reading, and gives no more than so many.
		flaky := func(name string, answers int) Probe {
			readings := 0
			return Probe{Name: name, Read: func(context.Context) meter.Stats {
				readings++
				if readings > answers {
					return meter.Stats{}
				}
				return meter.Stats{
					Counts: map[record.Metric]int64{record.DBQueries: 1},
					Breaks: map[record.Metric]int{record.DBQueries: 5 + readings/3},
				}
			}}
		}
		probes := []Probe{flaky("Restarted", 100), flaky("Silent", 2), flaky("Never", 0), flaky("", 4)}
		s := &scenarios.Scenario{Common: scenarios.Common{Duration: sampledDuration, Interval: sampledInterval}}
		notes := Start(t.Context(), probes, time.Now().Add(time.Second), s).Wait()
		if len(notes) != 2 || !strings.HasPrefix(notes[0], "Restarted restarted") ||
			!strings.HasPrefix(notes[1], "Silent stopped answering") {
			t.Errorf("got %q", notes)
		}
	})
}
