package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A drill is a run, and the episodes that are in it. Any other is a miss.
type drill struct {
	scenario string // built in, or a file in scenarios/diagnosis
	variant  string
	want     []episode
}

// An episode must start within half a second of at, or an interval if that is longer.
type episode struct {
	kind     diagnose.Kind
	at       float64 // seconds
	optional bool
}

func drills() []drill {
	return []drill{
		{"scraping", "before", []episode{{kind: diagnose.Penetration, at: 2}}},
		{"hot-key", "before", []episode{{kind: diagnose.Breakdown, at: 3.5}}},
		{"mass-expiry", "before", []episode{{kind: diagnose.Avalanche, at: 2}}},
		{"redis-kill", "before", []episode{
			{kind: diagnose.Outage, at: 2}, {kind: diagnose.Outage, at: 7}, {kind: diagnose.ColdCache, at: 10, optional: true},
		}},
		{"incident", "before", []episode{
			{kind: diagnose.Penetration, at: 5},
			{kind: diagnose.Breakdown, at: 9},
			{kind: diagnose.Avalanche, at: 12},
			{kind: diagnose.Outage, at: 21},
		}},
		{"scraping", "after", nil},
		{"hot-key", "after", nil},
		{"mass-expiry", "after", nil},
		{"calm.yaml", "default", nil},
		{"churn.yaml", "default", nil},
		{"slow-database.yaml", "default", []episode{{kind: diagnose.SlowDatabase, at: 2}}},
		{"slow-redis", "before", []episode{{kind: diagnose.Outage, at: 1}, {kind: diagnose.SlowRedis, at: 5}}},
		{"overload.yaml", "default", []episode{{kind: diagnose.Other, at: 2.5}}},
	}
}

// diagnosisChecks are every drill at every scale. Each scale has its own seed.
func diagnosisChecks() (checks []check) {
	for i, scale := range []float64{0.1, 0.12, 0.18, 0.3, 0.45} {
		for _, d := range drills() {
			name := fmt.Sprintf("%s_%s_scale%g", strings.TrimSuffix(d.scenario, ".yaml"), d.variant, scale)
			checks = append(checks, check{name, func(h *harness) ([]row, error) { return d.check(h, scale, h.seed+i) }})
		}
	}
	return checks
}

// check diagnoses the drill's run as it was recorded, and again in intervals of a second.
func (d drill) check(h *harness, scale float64, seed int) ([]row, error) {
	rec, err := d.readOrRun(h, scale, seed)
	if err != nil {
		return nil, err
	}
	if err := requireFinished(rec); err != nil {
		return nil, err
	}
	intervals := rec.Runs[0].Intervals
	err = errors.Join(d.mistakes(intervals), d.mistakes(bySecond(intervals)))
	found := describe(diagnose.Diagnose(intervals).Episodes...)
	return []row{{"episodes", "the known causes", found, err == nil}}, err
}

func requireFinished(rec *record.Record) error {
	if len(rec.Runs) != 1 || rec.Runs[0].Ending != record.Finished || rec.Runs[0].Length() < rec.Duration {
		return errors.New("its result holds no finished run; if it was kept with -out, remove it to run again")
	}
	return nil
}

// readOrRun runs the drill unless its result was kept. The drill's own verdict does not matter here.
func (d drill) readOrRun(h *harness, scale float64, seed int) (*record.Record, error) {
	dir := filepath.Join(cmp.Or(h.out, h.dir), fmt.Sprintf("%s_seed%d", h.name, seed))
	if _, err := os.Stat(dir); err == nil {
		return record.Read(dir)
	}
	scenario := d.scenario
	if strings.HasSuffix(scenario, ".yaml") {
		scenario = h.scenario("diagnosis/" + scenario)
	}
	r, err := h.record(anyCore, dir, "run", scenario, "--variant", d.variant,
		"--scale", fmt.Sprint(scale), "--seed", fmt.Sprint(seed), "--set", "max_lag=1s")
	return r.Record, err
}

// mistakes lists the episodes that the diagnosis of some intervals lacks, and those that it should not have.
func (d drill) mistakes(intervals []record.Interval) error {
	var errs []error
	unmatched, length := diagnose.Diagnose(intervals).Episodes, intervals[0].Length
	for _, want := range d.want {
		start := time.Duration(want.at * float64(time.Second))
		match := slices.IndexFunc(unmatched, func(e diagnose.Episode) bool {
			return e.Kind == want.kind && (e.From-start).Abs() <= max(length, time.Second/2)
		})
		if match >= 0 {
			unmatched = slices.Delete(unmatched, match, match+1)
		} else if !want.optional {
			errs = append(errs, fmt.Errorf("in intervals of %v, no %s at %g s", length, want.kind, want.at))
		}
	}
	for _, e := range unmatched {
		evidence := strings.Join(e.Evidence, " ")
		errs = append(errs, fmt.Errorf("in intervals of %v, unexpected %s: %s", length, describe(e), evidence))
	}
	return errors.Join(errs...)
}

func describe(episodes ...diagnose.Episode) string {
	var parts []string
	for _, e := range episodes {
		parts = append(parts, string(e.Kind)+" "+format.Span(e.From, e.Until))
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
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
