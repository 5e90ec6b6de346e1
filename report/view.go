package report

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A view is a judged record with its windows summed once, for all outputs to
// share. Their histograms are all added up, so they are safe to read at once.
type view struct {
	*record.Record
	result   verdict.Result
	spans    []record.Phase // the whole run, then each phase
	runs     []*runView     // in the order they ran
	variants []*variantView // in the order declared
}

type runView struct {
	*record.Run
	judged    verdict.Run
	diagnosis diagnose.Diagnosis
	windows   windows
	timeline  []*record.Window // of all streams, one for each interval
	// hasStatuses says that statuses and resent requests were counted.
	hasStatuses bool
}

// A variantView pools the repeats of a variant.
type variantView struct {
	record.Variant
	runs    []*runView
	shown   *runView // the first with the worst verdict; nil if it never ran
	windows windows
}

// windows are indexed by span, then by stream, with all streams together last.
type windows [][]*record.Window

func (w windows) all(span int) *record.Window { return w[span][len(w[span])-1] }

func newView(rec *record.Record, result verdict.Result) *view {
	v := &view{Record: rec, result: result, spans: slices.Concat([]record.Phase{{Name: "whole run", Until: rec.Duration}}, rec.Phases)}
	for i := range rec.Runs {
		run := &runView{Run: &rec.Runs[i], judged: result.Runs[i], diagnosis: diagnose.Diagnose(rec.Runs[i].Intervals)}
		run.windows = v.sum(run.Run)
		run.hasStatuses = v.countsStatuses(run)
		v.runs = append(v.runs, run)
	}
	for _, declared := range rec.Variants {
		variant := &variantView{Variant: declared}
		for _, run := range v.runs {
			if run.Variant != declared.Name {
				continue
			}
			if variant.runs = append(variant.runs, run); variant.shown == nil || run.judged.Verdict.Worse(variant.shown.judged.Verdict) {
				variant.shown = run
			}
		}
		variant.windows = v.tabulate(func(span, stream int) (parts []*record.Window) {
			for _, run := range variant.runs {
				parts = append(parts, run.windows[span][stream])
			}
			return parts
		})
		v.variants = append(v.variants, variant)
	}
	return v
}

// tabulate joins the parts of each span and stream.
func (v *view) tabulate(parts func(span, stream int) []*record.Window) windows {
	table := make(windows, len(v.spans))
	for span := range table {
		for stream := range len(v.Streams) + 1 {
			table[span] = append(table[span], record.Join(parts(span, stream)...))
		}
	}
	return table
}

// sum cuts the run at every phase's edges, so that each interval's histograms
// are added once however many spans hold it.
func (v *view) sum(run *record.Run) windows {
	places := [][2]int{{0, len(run.Intervals)}} // of each span's intervals
	cuts := []int{0, len(run.Intervals)}
	for _, phase := range v.Phases {
		first, end := run.Places(phase.From, phase.Until)
		places, cuts = append(places, [2]int{first, end}), append(cuts, first, end)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)

	streams := len(v.Streams)
	pieces := make(windows, len(cuts)-1)
	for i := range pieces {
		pieces[i] = make([]*record.Window, streams+1)
	}
	record.ParallelFor(len(pieces)*streams, func(cell int) {
		i, stream := cell/streams, cell%streams
		pieces[i][stream] = record.NewWindow(run.Intervals[cuts[i]:cuts[i+1]], stream).Summed()
	})
	for _, piece := range pieces {
		piece[streams] = record.Beside(piece[:streams]...)
	}
	return v.tabulate(func(span, stream int) (parts []*record.Window) {
		for i, _ := slices.BinarySearch(cuts, places[span][0]); cuts[i] < places[span][1]; i++ {
			parts = append(parts, pieces[i][stream])
		}
		return parts
	})
}

func (v *view) addTimelines() {
	for _, run := range v.runs {
		run.timeline = make([]*record.Window, len(run.Intervals))
		record.ParallelFor(len(run.timeline), func(i int) {
			run.timeline[i] = record.NewWindow([]record.Interval{withoutGaps(run.Intervals[i])}).Summed()
		})
	}
}

// headline is the variant's verdict over its repeats.
func (v *variantView) headline() string {
	if v.shown == nil {
		return "not run"
	}
	if len(v.runs) == 1 {
		return v.shown.judged.Headline
	}
	if v.shown.judged.Verdict == verdict.NotJudged {
		available := format.Of(v.windows.all(0), record.Availability)
		return fmt.Sprintf("not judged: availability %s over %d repeats", available, len(v.runs))
	}
	alike := 0
	for _, run := range v.runs {
		if run.judged.Headline == v.shown.judged.Headline {
			alike++
		}
	}
	return fmt.Sprintf("%s (%d of %d repeats)", v.shown.judged.Headline, alike, len(v.runs))
}

// tone colours the headline. Harm that was expected is not shown as good news.
func (v *variantView) tone() tone {
	switch {
	case v.shown == nil:
		return muted
	case v.shown.judged.Harmed:
		return warning
	case v.shown.judged.Verdict == verdict.NotJudged && availability(v.windows.all(0)).Tone != plain:
		return availability(v.windows.all(0)).Tone
	}
	return toneOf(v.shown.judged.Verdict)
}

// label tells a run from the variant's other repeats.
func (v *view) label(run *runView) string {
	if v.Repeats > 1 {
		return fmt.Sprintf("%s, repeat %d", run.Variant, run.Repeat)
	}
	return run.Variant
}
