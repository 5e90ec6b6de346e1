package cachedrill

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// A Result is a drill's judgement, and the record that it was drawn from. These fields
// come from the embedded struct:
//
//	Verdict Verdict  // of the whole drill
//	Reasons []string // why it did not pass, beyond the reasons of its runs
//	Notes   []string // what a reader should know, whatever the verdict
//	Runs    []Run    // one for each variant and repeat, in the order of Record.Runs
type Result struct {
	verdict.Result
	Record *record.Record
}

// Err gives every reason why the drill did not pass. It is nil if it passed, or
// if it ran soundly and the scenario expects nothing.
func (r *Result) Err() error {
	if r.Verdict.ExitCode() == 0 {
		return nil
	}
	errs := []error{fmt.Errorf("scenario %s: %s", r.Record.Scenario, r.Verdict)}
	for _, reason := range r.Reasons {
		errs = append(errs, errors.New(reason))
	}
	for _, run := range r.Runs {
		for _, reason := range run.Reasons {
			errs = append(errs, fmt.Errorf("%s, repeat %d: %s", run.Variant, run.Repeat, reason))
		}
	}
	return errors.Join(errs...)
}

// A Part picks some of a result. What is left empty is taken whole.
type Part struct {
	Variant string // needed only if several ran; its repeats are pooled
	Phase   string
	Streams []string
}

// Window gives the counts and latencies of a part of the result.
func (r *Result) Window(p Part) (*record.Window, error) {
	var variants, phases []string
	for _, v := range r.Record.Variants {
		variants = append(variants, v.Name)
	}
	if p.Variant == "" && len(variants) == 1 {
		p.Variant = variants[0]
	}
	span := record.Phase{Until: r.Record.Duration}
	for _, phase := range r.Record.Phases {
		phases = append(phases, phase.Name)
		if phase.Name == p.Phase {
			span = phase
		}
	}
	var streams []int
	for _, name := range p.Streams {
		i := slices.Index(r.Record.Streams, name)
		if i < 0 {
			return nil, units.Unknown("stream", name, r.Record.Streams)
		}
		streams = append(streams, i)
	}
	switch {
	case !slices.Contains(variants, p.Variant):
		return nil, units.Unknown("variant", p.Variant, variants)
	case span.Name != p.Phase:
		return nil, units.Unknown("phase", p.Phase, phases)
	}
	var intervals []record.Interval
	for _, run := range r.Record.Runs {
		for _, in := range run.Intervals {
			if run.Variant == p.Variant && in.From >= span.From && in.From < span.Until {
				intervals = append(intervals, in)
			}
		}
	}
	return record.NewWindow(intervals, slices.Compact(slices.Sorted(slices.Values(streams)))...), nil
}
