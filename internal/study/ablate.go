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
	"github.com/cachedrill/cachedrill/internal/runner"
)

// Ablate runs each of a variant's mitigations alone and left out, and looks for
// the smallest set that meets its expectations. With no error there is a
// finding, and a folder, even if the study was cut short.
func Ablate(ctx context.Context, setup Setup) (_ *finding.Ablation, dir string, _ error) {
	found := &finding.Ablation{}
	b, err := newBench(ctx, setup, &found.Study)
	if err == nil {
		err = b.openAblation(found)
	}
	if err != nil {
		return nil, "", err
	}
	a := &ablation{Ablation: found, repeats: setup.Repeat, run: func(set []string, repeat int) (finding.Run, error) {
		label := setName(found.Mitigations, set)
		run, _, err := b.run(ctx, trial{
			subject: b.subject.keeping(set), repeat: repeat, shown: wholeRun, streams: found.Streams,
			label: label, folder: fmt.Sprintf("%.80s", strings.NewReplacer(", ", "+", " ", "-").Replace(label)),
		})
		return run, err
	}}
	err = a.explore()
	if best := a.best(); best != nil {
		kept := b.subject.keeping(best.Mitigations).tree.Only(func(key string) bool { return key == "mitigations" })
		found.Smallest = &finding.Smallest{Mitigations: best.Mitigations, Confirmed: err == nil && best.Count(finding.Met) >= setup.Repeat, YAML: kept.YAML()}
	} else {
		found.Verdict = verdict.Fail
	}
	if unsteady := a.unsteady(); len(unsteady) > 0 {
		b.note("Each of these missed in one run only, so it is neither recommended nor ruled out: " +
			strings.Join(unsteady, "; ") + ".")
		if found.Smallest == nil {
			found.Verdict = verdict.Invalid
		}
	}
	if len(a.unproved) > 0 {
		found.Verdict = verdict.Invalid
		b.note("Two runs running proved nothing with each of these, so a smaller set may have been missed: " + strings.Join(a.unproved, "; ") + ".")
	}
	return found, b.dir, b.close(ctx, err)
}

func (b *bench) openAblation(found *finding.Ablation) error {
	v := b.subject.variant()
	found.Mitigations = v.Mitigations.Names()
	switch {
	case v.Target != nil:
		return runner.AsInputError(errors.New("ablate switches the reference service's mitigations; for your own service, write a variant for each and use run"))
	case len(found.Mitigations) == 0:
		return runner.AsInputError(fmt.Errorf("variant %s has no mitigations; choose another with --variant, or add some, as in --set mitigations.bloom=true", v.Name))
	}
	if len(b.subject.goals) == 0 {
		b.subject, _ = b.subject.answering()
		b.note("The variant sets no goal, so one was added: availability above 99%.")
	}
	// Fast 404s for a scraper must not flatter the latency that the scenario cares about.
	for _, g := range b.subject.goals {
		if g.Metric.IsLatency() {
			found.Streams = append(found.Streams, g.Traffic...)
		}
	}
	slices.Sort(found.Streams)
	found.Streams = slices.Compact(found.Streams)
	for _, f := range b.scaled.Faults {
		if f.Enable != nil {
			b.note(fmt.Sprintf("A fault switches %s on at %v in every run, whatever the set.", f.Enable.Mitigation, f.At))
		}
	}
	if b.Runner.Link == runner.Direct {
		b.note("Process memory holds the generator too; --link http measures the service alone.")
	}
	if step := b.scaled.Interval; time.Second%step != 0 {
		stretch := (time.Second + step - 1).Truncate(step)
		found.PeakSeconds = stretch.Seconds()
		b.note(fmt.Sprintf("With intervals of %v, the database's peaks are rates over the busiest %v.", step, stretch))
	}
	b.noteModel(true)
	return b.open()
}

func setName(all, set []string) string {
	switch len(set) {
	case len(all):
		return "all"
	case 1:
		return "only " + set[0]
	case 0:
	case len(all) - 1:
		return "without " + all[slices.IndexFunc(all, func(name string) bool { return !slices.Contains(set, name) })]
	}
	return finding.List(set)
}
