package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A drill is a run and the episodes that are in it. Any other is a miss.
type drill struct {
	scenario, variant string
	want              []episode
}

// An episode must start within half a second of at, or an interval if that is longer.
type episode struct {
	kind     diagnose.Kind
	at       float64
	optional bool
}

func drills() []drill {
	const here = "report/diagnose/validate/scenarios/"
	return []drill{
		{"scraping", "before", []episode{{kind: diagnose.Penetration, at: 2}}},
		{"hot-key", "before", []episode{{kind: diagnose.Breakdown, at: 3.5}}},
		{"mass-expiry", "before", []episode{{kind: diagnose.Avalanche, at: 2}}},
		{"redis-kill", "before", []episode{
			{kind: diagnose.Outage, at: 2}, {kind: diagnose.Outage, at: 7}, {kind: diagnose.ColdCache, at: 10, optional: true},
		}},
		{"incident", "before", []episode{
			{kind: diagnose.Penetration, at: 4}, {kind: diagnose.Breakdown, at: 6}, {kind: diagnose.Avalanche, at: 9}, {kind: diagnose.Outage, at: 16},
		}},
		{"scraping", "after", nil},
		{"hot-key", "after", nil},
		{"mass-expiry", "after", nil},
		{here + "calm.yaml", "default", nil},
		{here + "churn.yaml", "default", nil},
		{here + "slow-database.yaml", "default", []episode{{kind: diagnose.Other, at: 2}}},
		{here + "overload.yaml", "default", []episode{{kind: diagnose.Other, at: 2.5}}},
	}
}

// judge diagnoses the run as it was recorded, and again in intervals of a second.
func (d drill) judge(intervals []record.Interval) (found string, misses []string) {
	for i, intervals := range [][]record.Interval{intervals, bySecond(intervals)} {
		episodes := diagnose.Diagnose(intervals).Episodes
		if i == 0 {
			found = describe(episodes)
		}
		length := intervals[0].Length
		for _, want := range d.want {
			match := slices.IndexFunc(episodes, func(e diagnose.Episode) bool {
				return e.Kind == want.kind && (e.From-time.Duration(want.at*1e9)).Abs() <= max(length, time.Second/2)
			})
			if match >= 0 {
				episodes = slices.Delete(episodes, match, match+1)
			} else if !want.optional {
				misses = append(misses, fmt.Sprintf("  MISS in intervals of %v: no %s at %g s\n", length, want.kind, want.at))
			}
		}
		for _, e := range episodes {
			misses = append(misses, fmt.Sprintf("  MISS in intervals of %v: unexpected %s: %s\n", length, describe([]diagnose.Episode{e}), strings.Join(e.Evidence, " ")))
		}
	}
	return found, misses
}

func describe(episodes []diagnose.Episode) string {
	if len(episodes) == 0 {
		return "nothing"
	}
	var parts []string
	for _, e := range episodes {
		parts = append(parts, string(e.Kind)+" "+format.Span(e.From, e.Until))
	}
	return strings.Join(parts, ", ")
}

// bySecond is what a run with interval: 1s would have recorded, gauges aside.
func bySecond(intervals []record.Interval) (merged []record.Interval) {
	for group := range slices.Chunk(intervals, int(time.Second/intervals[0].Length)) {
		w := record.NewWindow(group)
		counts := func(metrics []record.Metric) map[record.Metric]int64 {
			all := map[record.Metric]int64{}
			for _, m := range metrics {
				if n, ok := w.Total(m); ok {
					all[m] = n
				}
			}
			return all
		}
		merged = append(merged, record.Interval{
			From: w.From, Length: w.Length, Counts: counts(record.ServerCounts),
			Streams: []record.Stream{{Counts: counts(record.StreamCounts), Latency: w.Latency(), Lag: w.Lag()}},
		})
	}
	return merged
}
