package study

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// Setup is what every study needs.
type Setup struct {
	Runner   *runner.Runner
	Document scenarios.Document
	Options  scenarios.Options // at most one variant
	// Repeat is how many runs, each on its own seed, an answer must pass.
	Repeat int
	// Dir gives the study's folder for a scenario's name. It is called once,
	// when the input has been checked.
	Dir func(scenario string) string
}

// A bench makes the runs of one study, all at one scale, and keeps their records.
type bench struct {
	Setup
	subject  subject
	scaled   *scenarios.Scenario // the subject at the scale of every run
	study    *finding.Study
	dir      string
	began    time.Time
	runs     int
	secrets  *secret.Set
	uncapped bool // the default cap on connections has been lifted
}

// mostConnections is the highest cap that a scenario may set.
const mostConnections = "60000"

// A trial is one run to make.
type trial struct {
	subject
	folder, label string
	load          float64
	repeat        int
	path          []string // of a setting to change to value
	value         string
	// shown and streams choose what the run's figures describe.
	shown   func(*scenarios.Scenario, *record.Run) []record.Interval
	streams []string
}

func newBench(ctx context.Context, setup Setup, study *finding.Study) (*bench, error) {
	if setup.Repeat < 1 || setup.Repeat > 20 {
		return nil, runner.AsInputError(errors.New("--repeat is 1 to 20"))
	}
	s, notes, err := newSubject(setup.Document, setup.Options.Variants)
	if err != nil {
		return nil, runner.AsInputError(err)
	}
	// The document as written is prepared, so that its errors name their lines.
	setup.Options.Variants = []string{s.variant().Name}
	scaled, err := setup.Runner.Prepare(ctx, setup.Document, setup.Options)
	if err != nil {
		return nil, err
	}
	*study = finding.Study{Format: record.Format, Scenario: scaled.Name, Variant: s.variant().Name, Verdict: verdict.Pass, Notes: notes}
	secrets := setup.Document.Secrets()
	return &bench{Setup: setup, subject: s, scaled: scaled, study: study, began: time.Now(), secrets: secrets}, nil
}

func (b *bench) note(text string) { b.study.Notes = append(b.study.Notes, text) }

// open claims the study's folder.
func (b *bench) open() error {
	b.dir = b.Dir(b.study.Scenario)
	if err := record.Vacant(b.dir); err != nil {
		return runner.AsInputError(err)
	}
	fmt.Fprintf(b.Runner.Log, "%s, variant %s\n", format.Plain(b.study.Scenario), format.Plain(b.study.Variant))
	return runner.AsInputError(os.MkdirAll(b.dir, 0o777))
}

func (b *bench) prepare(ctx context.Context, t trial) (*scenarios.Scenario, error) {
	if b.uncapped {
		t.subject = t.with(parse(mostConnections), "target", "connections")
	}
	d, err := t.document(t.repeat)
	if err != nil {
		return nil, runner.AsInputError(err)
	}
	if t.path != nil {
		d = d.With("--vary", t.value, t.path...)
	}
	s, err := b.Runner.Prepare(ctx, d, scenarios.Options{Scale: b.scaled.Options.Scale, Load: t.load})
	if err == nil {
		followLoad(s.Variants[0].Expect, s.Options.Load)
	}
	return s, err
}

// run makes one run, and gives its peak rate too. A run that could not be made
// is an invalid one, unless it was the first or the input is at fault.
func (b *bench) run(ctx context.Context, t trial) (_ finding.Run, rate float64, _ error) {
	s, err := b.prepare(ctx, t)
	if err != nil {
		return finding.Run{}, 0, err
	}
	folder := fmt.Sprintf("runs/%03d-%s", b.runs+1, t.folder)
	if t.load != 0 {
		t.label += fmt.Sprintf(" (%s/s)", format.Number(s.PeakRate()))
	}
	fmt.Fprintf(b.Runner.Log, "%3d  %-34s ", b.runs+1, format.Plain(t.label))
	rec, err := b.Runner.Run(ctx, s, filepath.Join(b.dir, folder))
	// After a fault that could not be undone, a further run would strike a service that is still broken.
	final := errors.As(err, new(runner.InputError)) || errors.Is(err, runner.ErrUndoFailed)
	if ctx.Err() != nil || final || err != nil && b.runs == 0 {
		fmt.Fprintln(b.Runner.Log, "stopped")
		return finding.Run{}, 0, errors.Join(ctx.Err(), err)
	}
	b.runs++
	r := finding.Run{Seed: s.Seed, Outcome: finding.Invalid}
	if err != nil {
		r.Reasons = []string{b.secrets.Hide(err.Error())}
	} else {
		r = judge(rec)
		r.Figures, b.study.Environment = figures(rec, t.shown(s, &rec.Runs[0]), t.streams), rec.Environment
	}
	if rec != nil {
		r.Folder = folder
	}
	if r.Outcome == finding.Capped && t.variesCap() {
		r.Outcome = finding.Missed // the cap is what the user asked about
	} else if r.Outcome == finding.Capped {
		b.liftDefaultCap()
	}
	line := string(r.Outcome)
	if len(r.Reasons) > 0 {
		line += ": " + r.Reasons[0]
	}
	fmt.Fprintln(b.Runner.Log, format.Plain(line))
	return r, s.PeakRate(), nil
}

func (t trial) variesCap() bool {
	path := strings.Join(t.path, ".")
	return path == "target.connections" || path == "target.pipeline"
}

// liftDefaultCap takes the default cap on connections out of the way of later
// runs. A cap that the scenario sets is the user's wish, and stays.
func (b *bench) liftDefaultCap() {
	target := b.subject.variant().Target
	if b.uncapped || target == nil || b.subject.tree.At("target", "connections") != nil {
		return
	}
	b.uncapped = true
	b.note(fmt.Sprintf("The default cap of %d connections held back run %d, so later runs could open up to %s. "+
		"Set target.connections to keep a cap.", target.Connections, b.runs, mostConnections))
}

// close records how the study ended. It returns the error only if the first run
// could not be made, and so there is nothing to write.
func (b *bench) close(ctx context.Context, err error) error {
	b.study.Seconds = time.Since(b.began).Seconds()
	switch {
	case err == nil:
	case b.runs == 0 && ctx.Err() == nil:
		return b.secrets.HideError(err)
	case ctx.Err() != nil:
		b.study.Verdict, b.study.Stopped = verdict.Interrupted, "Interrupted. What was found until then is kept."
	default:
		b.study.Verdict, b.study.Stopped = verdict.Invalid, b.secrets.Hide(err.Error())
	}
	if b.study.Environment.Redis == spec.Embedded {
		b.note("Redis was an embedded imitation, which may be the limit itself. For the real servers: make servers")
	}
	if scale := b.scaled.Options.Scale; scale != 1 {
		b.note(fmt.Sprintf("Every run was at scale %v. Rates are those really offered; settings are as the file writes them, before scaling.", scale))
	}
	return nil
}

// noteModel owns up to a database that is a model, with its size unless that varies.
func (b *bench) noteModel(sized bool) {
	v, size := b.scaled.Variants[0], ""
	if v.Target != nil && !v.Target.Reference || v.Database.QueryTime == 0 {
		return
	}
	if db := v.Database; sized && v.Target == nil {
		capacity, answerTime := float64(db.Connections)/db.QueryTime.Seconds(), db.QueryTime-db.Rest
		connections := capacity * answerTime.Seconds() // a scale may leave a fraction
		size = fmt.Sprintf(" (%s connections of %v: %s queries/s)",
			format.Number(connections), answerTime, format.Number(capacity))
	}
	b.note("This rests on the modelled database" + size + ", which only queues. A real one also slows down as its locks and processors are contended.")
}

// twice makes a run, and once more if the first proves nothing.
func twice(run func() (finding.Outcome, error)) (finding.Outcome, error) {
	outcome, err := run()
	if err == nil && !outcome.Evidence() {
		return run()
	}
	return outcome, err
}
