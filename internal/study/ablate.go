package study

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/system"
)

// Ablate runs each of a variant's mitigations alone and left out, and looks for
// the smallest set that meets its expectations. With no error there is a
// finding, and a folder, even if the study was cut short.
func Ablate(ctx context.Context, setup Setup) (_ *finding.Ablation, dir string, _ error) {
	found := &finding.Ablation{}
	r, err := newTrialRunner(ctx, setup, &found.Study)
	if err == nil {
		err = r.openAblation(found)
	}
	if err != nil {
		return nil, "", err
	}
	a := &ablationSearch{Ablation: found, repeats: setup.Repeat}
	a.run = func(set []string, repeat int) (finding.Run, error) {
		label := setName(found.Mitigations, set)
		run, _, err := r.run(ctx, trial{
			builder: r.builder.withMitigations(set), repeat: repeat, measured: wholeRun, streams: found.Streams,
			label: label, folder: fmt.Sprintf("%.80s", strings.NewReplacer(", ", "+", " ", "-").Replace(label)),
		})
		return run, err
	}
	err = a.explore()
	if best := a.best(); best != nil {
		kept := r.builder.withMitigations(best.Mitigations).tree.Only(func(key string) bool { return key == "mitigations" })
		confirmed := err == nil && best.Count(finding.Met) >= setup.Repeat
		found.Smallest = &finding.Smallest{Mitigations: best.Mitigations, Confirmed: confirmed, YAML: kept.YAML()}
	} else {
		found.Verdict = verdict.Fail
	}
	if unsteady := a.unsteady(); len(unsteady) > 0 {
		r.note("Each of these missed in one run only, so it is neither recommended nor ruled out: " +
			strings.Join(unsteady, "; ") + ".")
		if found.Smallest == nil {
			found.Verdict = verdict.Invalid
		}
	}
	if len(a.inconclusive) > 0 {
		found.Verdict = verdict.Invalid
		r.note("Two runs in a row proved nothing with each of these, so a smaller set may have been missed: " +
			strings.Join(a.inconclusive, "; ") + ".")
	}
	return found, r.dir, r.close(ctx, err)
}

// openAblation checks that the variant can be ablated, notes how to read the study, and claims its folder.
func (r *trialRunner) openAblation(found *finding.Ablation) error {
	v := r.builder.variant()
	found.Mitigations = v.Mitigations.Names()
	switch {
	case !r.can.Configurable:
		return system.AsInputError(errors.New("ablate switches the reference service's mitigations; " +
			"for your own service, write a variant for each and use run"))
	case len(found.Mitigations) == 0:
		return system.AsInputError(fmt.Errorf("variant %s has no mitigations; "+
			"choose another with --variant, or add some, as in --set mitigations.bloom=true", v.Name))
	}
	if len(r.builder.objectives) == 0 {
		r.builder = r.builder.withDefaultObjective()
		r.note("The variant sets no goal, so one was added: availability above 99%.")
	}
	// Fast 404s for a scraper must not flatter the latency that the scenario cares about.
	for _, o := range r.builder.objectives {
		if o.Metric.IsLatency() {
			found.Streams = append(found.Streams, o.Traffic...)
		}
	}
	slices.Sort(found.Streams)
	found.Streams = slices.Compact(found.Streams)
	for _, f := range r.scaled.Faults {
		if f.Enable != nil {
			r.note(fmt.Sprintf("A fault switches %s on at %v in every run, whatever the set.", f.Enable.Mitigation, f.At))
		}
	}
	if r.can.InProcess {
		r.note("Process memory holds the generator too; --link http measures the service alone.")
	}
	interval := r.scaled.Interval
	if stretch := verdict.PeakLength(interval); stretch > time.Second {
		found.PeakSeconds = stretch.Seconds()
		r.note(fmt.Sprintf("With intervals of %v, the database's peaks are rates over the busiest %v.", interval, stretch))
	}
	r.noteDatabase(true)
	return r.open()
}

// setName says briefly which of all the mitigations a set holds.
func setName(all, set []string) string {
	switch len(set) {
	case len(all):
		return "all"
	case 1:
		return "only " + set[0]
	case 0: // "none", even where that is all but one
	case len(all) - 1:
		return "without " + all[slices.IndexFunc(all, func(name string) bool { return !slices.Contains(set, name) })]
	}
	return finding.List(set)
}
