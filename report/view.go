package report

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/parallel"
	"github.com/cachedrill/cachedrill/record"
)

// A view is a judged record with its windows summed once, for all outputs to share. A record.Window adds up its
// histograms on first use; these have all done so, and are therefore safe to read from many goroutines.
type view struct {
	*record.Record
	result   verdict.Result
	spans    []record.Phase // the whole run, then each phase
	runs     []*runView     // in the order they ran
	variants []*variantView // in the order declared
}

// Indexes of view.spans.
const (
	wholeRun   = 0
	firstPhase = 1
)

type runView struct {
	*record.Run
	judged      verdict.Run
	diagnosis   diagnose.Diagnosis
	windows     windowTable
	timeline    []*record.Window // of all streams, one for each interval; see addTimelines
	hasStatuses bool             // statuses and resent requests were counted
}

// A variantView pools the repeats of a variant.
type variantView struct {
	record.Variant
	runs     []*runView
	deciding *runView // the first with the worst verdict; nil if it never ran
	agreeing int      // how many runs came to the same as that one
	windows  windowTable
}

// A windowTable is indexed by span, then by stream. After the streams comes the window of all of them.
type windowTable [][]*record.Window

// whole is the window of all streams over the whole run.
func (t windowTable) whole() *record.Window { return t[wholeRun][len(t[wholeRun])-1] }

// allStreams is the index in a windowTable of all streams together.
func (v *view) allStreams() int { return len(v.Streams) }

func newView(rec *record.Record, result verdict.Result) *view {
	spans := append([]record.Phase{{Name: "whole run", Until: rec.Duration}}, rec.Phases...)
	v := &view{Record: rec, result: result, spans: spans}
	for i := range rec.Runs {
		run := &runView{Run: &rec.Runs[i], judged: result.Runs[i], diagnosis: diagnose.OfRun(&rec.Runs[i])}
		run.windows = v.sumWindows(run.Run)
		run.hasStatuses = v.CountsStatuses(run.windows.whole())
		v.runs = append(v.runs, run)
	}
	for _, declared := range rec.Variants {
		v.variants = append(v.variants, v.newVariantView(declared))
	}
	return v
}

func (v *view) newVariantView(declared record.Variant) *variantView {
	variant := &variantView{Variant: declared}
	var judged []verdict.Run
	for _, run := range v.runs {
		if run.Variant == declared.Name {
			variant.runs = append(variant.runs, run)
			judged = append(judged, run.judged)
		}
	}
	if len(judged) > 0 {
		deciding, agreeing := verdict.Deciding(judged)
		variant.deciding, variant.agreeing = variant.runs[deciding], agreeing
	}
	variant.windows = v.joinWindows(func(span, stream int) (parts []*record.Window) {
		for _, run := range variant.runs {
			parts = append(parts, run.windows[span][stream])
		}
		return parts
	})
	return variant
}

// joinWindows makes a table by joining the parts of each span and stream.
func (v *view) joinWindows(parts func(span, stream int) []*record.Window) windowTable {
	table := make(windowTable, len(v.spans))
	for span := range table {
		for stream := range v.allStreams() + 1 {
			table[span] = append(table[span], record.Join(parts(span, stream)...))
		}
	}
	return table
}

// sumWindows makes a run's table. Adding histograms is most of the cost of a report, and spans overlap. So the run is
// cut into pieces at the edges of every span, each piece is summed once, and a span is the join of its pieces.
func (v *view) sumWindows(run *record.Run) windowTable {
	type indexRange struct{ first, end int } // of intervals
	ranges := []indexRange{{0, len(run.Intervals)}}
	cuts := []int{0, len(run.Intervals)}
	for _, phase := range v.Phases {
		first, end := run.Places(phase.From, phase.Until)
		ranges = append(ranges, indexRange{first, end})
		cuts = append(cuts, first, end)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)

	streams := len(v.Streams)
	pieces := make(windowTable, len(cuts)-1)
	for i := range pieces {
		pieces[i] = make([]*record.Window, streams+1)
	}
	parallel.For(len(pieces)*streams, func(job int) {
		i, stream := job/streams, job%streams
		pieces[i][stream] = record.NewWindow(run.Intervals[cuts[i]:cuts[i+1]], stream).Summed()
	})
	for _, piece := range pieces {
		piece[v.allStreams()] = record.Beside(piece[:streams]...)
	}
	return v.joinWindows(func(span, stream int) (parts []*record.Window) {
		for i := slices.Index(cuts, ranges[span].first); cuts[i] < ranges[span].end; i++ {
			parts = append(parts, pieces[i][stream])
		}
		return parts
	})
}

// addTimelines sums each single interval. Only the files need that, so a report that is just printed is spared it.
func (v *view) addTimelines() {
	for _, run := range v.runs {
		run.timeline = make([]*record.Window, len(run.Intervals))
		parallel.For(len(run.timeline), func(i int) { run.timeline[i] = windowWithoutGaps(run.Intervals[i]).Summed() })
	}
}

// windowWithoutGaps leaves out a counter's growth across missed readings, which belongs to no one interval.
func windowWithoutGaps(intervals ...record.Interval) *record.Window {
	intervals = slices.Clone(intervals)
	for i := range intervals {
		intervals[i].Gaps = nil
	}
	return record.NewWindow(intervals)
}

func (v *view) isSingleRun() bool { return len(v.variants) == 1 && len(v.runs) == 1 }

// anyRun reports whether something holds of the whole of any run.
func (v *view) anyRun(holds func(whole *record.Window) bool) bool {
	return slices.ContainsFunc(v.runs, func(run *runView) bool { return holds(run.windows.whole()) })
}

func (v *view) anyMeasured(m record.Metric) bool {
	return v.anyRun(func(w *record.Window) bool {
		_, ok := w.Value(m)
		return ok
	})
}

func (v *view) anyCounted(m record.Metric) bool {
	return v.anyRun(func(w *record.Window) bool { return w.Count(m) > 0 })
}

// anySharded reports whether any variant spreads its keys over several nodes.
func (v *view) anySharded() bool {
	return slices.ContainsFunc(v.Variants, func(variant record.Variant) bool { return variant.Topology == "cluster" })
}

func (v *view) variantsThatRan() []*variantView {
	return slices.DeleteFunc(slices.Clone(v.variants), func(variant *variantView) bool { return variant.deciding == nil })
}

// variantsWithData lists the variants that ran during a span and, if stream is a single one, sent requests in it.
func (v *view) variantsWithData(span, stream int) []*variantView {
	return slices.DeleteFunc(slices.Clone(v.variants), func(variant *variantView) bool {
		w := variant.windows[span][stream]
		return w.Length == 0 || stream != v.allStreams() && w.Count(record.Offered) == 0
	})
}

// label tells a run from the variant's other repeats.
func (v *view) label(run *runView) string {
	if v.Repeats > 1 {
		return fmt.Sprintf("%s, repeat %d", run.Variant, run.Repeat)
	}
	return run.Variant
}
