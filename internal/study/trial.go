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
	"github.com/cachedrill/cachedrill/internal/system"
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

// A trialRunner makes the runs of one study, all at one scale, and keeps their records.
type trialRunner struct {
	Setup
	builder   scenarioBuilder
	scaled    *scenarios.Scenario // the variant under study, at the scale of every run
	can       system.Capabilities
	study     *finding.Study
	dir       string
	began     time.Time
	runs      int
	secrets   *secret.Set
	capLifted bool // the default cap on connections no longer applies
}

// maxConnections is the highest cap that a scenario may set.
const maxConnections = "60000"

// A trial is one run to make.
type trial struct {
	builder       scenarioBuilder
	folder, label string
	load          float64 // a multiple of the traffic; 0 leaves it as written
	repeat        int
	path          []string // of a setting to change to value
	value         string
	// measured and streams choose what the run's figures describe.
	measured func(*scenarios.Scenario, *record.Run) []record.Interval
	streams  []string
}

// newTrialRunner checks the input, and fills in the heading of the study.
func newTrialRunner(ctx context.Context, setup Setup, study *finding.Study) (*trialRunner, error) {
	if setup.Repeat < 1 || setup.Repeat > 20 {
		return nil, system.AsInputError(errors.New("--repeat is 1 to 20"))
	}
	builder, notes, err := newScenarioBuilder(setup.Document, setup.Options.Variants)
	if err != nil {
		return nil, system.AsInputError(err)
	}
	// The document as written is prepared, so that its errors name their lines.
	variant := builder.variant().Name
	setup.Options.Variants = []string{variant}
	scaled, err := setup.Runner.Prepare(ctx, setup.Document, setup.Options)
	if err != nil {
		return nil, err
	}
	can := setup.Runner.Capabilities(scaled, scaled.Variants[0])
	builder.configurable = can.Configurable
	*study = finding.Study{
		Format: record.Format, Scenario: scaled.Name, Variant: variant, Verdict: verdict.Pass, Notes: notes,
	}
	return &trialRunner{
		Setup: setup, builder: builder, scaled: scaled, can: can, study: study,
		began: time.Now(), secrets: setup.Document.Secrets(),
	}, nil
}

func (r *trialRunner) note(text string) { r.study.Notes = append(r.study.Notes, text) }

// open claims the study's folder.
func (r *trialRunner) open() error {
	r.dir = r.Dir(r.study.Scenario)
	if err := record.Vacant(r.dir); err != nil {
		return system.AsInputError(err)
	}
	fmt.Fprintf(r.Runner.Log, "%s, variant %s\n", format.Plain(r.study.Scenario), format.Plain(r.study.Variant))
	return system.AsInputError(os.MkdirAll(r.dir, 0o777))
}

// prepare gives a trial's scenario, checked and scaled.
func (r *trialRunner) prepare(ctx context.Context, t trial) (*scenarios.Scenario, error) {
	if r.capLifted {
		t.builder = t.builder.with(maxConnections, "target", "connections")
	}
	d, err := t.builder.document(t.repeat)
	if err != nil {
		return nil, system.AsInputError(err)
	}
	if t.path != nil {
		d = d.With("--vary", t.value, t.path...)
	}
	s, err := r.Runner.Prepare(ctx, d, scenarios.Options{Scale: r.scaled.Options.Scale, Load: t.load})
	if err == nil {
		scaleFloors(s.Variants[0].Expect, s.Options.Load)
	}
	return s, err
}

// run makes one run, and gives its peak rate too. A run that could not be made
// is an invalid one, unless it was the first or its error ends the study.
func (r *trialRunner) run(ctx context.Context, t trial) (_ finding.Run, peakRate float64, _ error) {
	s, err := r.prepare(ctx, t)
	if err != nil {
		return finding.Run{}, 0, err
	}
	folder := fmt.Sprintf("runs/%03d-%s", r.runs+1, t.folder)
	if t.load != 0 {
		t.label += fmt.Sprintf(" (%s/s)", format.Number(s.PeakRate()))
	}
	fmt.Fprintf(r.Runner.Log, "%3d  %-34s ", r.runs+1, format.Plain(t.label))
	rec, err := r.Runner.Run(ctx, s, filepath.Join(r.dir, folder))
	// After a fault that could not be undone, a further run would strike a service that is still broken.
	endsStudy := errors.As(err, new(system.InputError)) || errors.Is(err, runner.ErrUndoFailed)
	if ctx.Err() != nil || endsStudy || err != nil && r.runs == 0 {
		fmt.Fprintln(r.Runner.Log, "stopped")
		return finding.Run{}, 0, errors.Join(ctx.Err(), err)
	}
	r.runs++
	run := finding.Run{Seed: s.Seed, Outcome: finding.Invalid}
	if err != nil {
		run.Reasons = []string{r.secrets.Hide(err.Error())}
	} else {
		run = judge(rec)
		run.Figures = figures(rec, t.measured(s, &rec.Runs[0]), t.streams)
		r.study.Environment = rec.Environment
	}
	if rec != nil {
		run.Folder = folder
	}
	if run.Outcome == finding.Capped && t.variesCap() {
		run.Outcome = finding.Missed // the cap is what the user asked about
	} else if run.Outcome == finding.Capped {
		r.liftDefaultCap()
	}
	line := string(run.Outcome)
	if len(run.Reasons) > 0 {
		line += ": " + run.Reasons[0]
	}
	fmt.Fprintln(r.Runner.Log, format.Plain(line))
	return run, s.PeakRate(), nil
}

func (t trial) variesCap() bool {
	path := strings.Join(t.path, ".")
	return path == "target.connections" || path == "target.pipeline"
}

// liftDefaultCap takes the default cap on connections out of the way of later
// runs. A cap that the scenario sets is the user's wish, and stays.
func (r *trialRunner) liftDefaultCap() {
	if r.capLifted || r.can.ConnectionCap == 0 || r.builder.tree.At("target", "connections") != nil {
		return
	}
	r.capLifted = true
	r.note(fmt.Sprintf("The default cap of %d connections held back run %d, so later runs could open up to %s. "+
		"Set target.connections to keep a cap.", r.can.ConnectionCap, r.runs, maxConnections))
}

// close records how the study ended. It returns the error only if the first run
// could not be made, and so there is nothing to write.
func (r *trialRunner) close(ctx context.Context, err error) error {
	r.study.Seconds = time.Since(r.began).Seconds()
	switch {
	case err == nil:
	case ctx.Err() != nil:
		r.study.Verdict, r.study.Stopped = verdict.Interrupted, "Interrupted. What was found until then is kept."
	case r.runs == 0:
		return r.secrets.HideError(err)
	default:
		r.study.Verdict, r.study.Stopped = verdict.Invalid, r.secrets.Hide(err.Error())
	}
	if r.study.Environment.Redis == spec.Embedded {
		r.note("Redis was an embedded imitation, which may be the limit itself. For the real servers: make servers")
	}
	if scale := r.scaled.Options.Scale; scale != 1 {
		r.note(fmt.Sprintf("Every run was at scale %v. "+
			"Rates are those really offered; settings are as the file writes them, before scaling.", scale))
	}
	return nil
}

const realDatabaseNote = "The database is a real server held to database.cpu, " +
	"so its capacity depends on how fast this machine is."

// noteDatabase says what the database's capacity rests on: a model, whose size it gives if
// every run has the same, or this machine's cores.
func (r *trialRunner) noteDatabase(sizeIsFixed bool) {
	db, size := r.scaled.Variants[0].Database, ""
	if db.CPU > 0 {
		r.note(realDatabaseNote)
	}
	if !r.can.ModelledDatabase || db.QueryTime == 0 {
		return
	}
	if sizeIsFixed && r.can.Configurable {
		capacity, answerTime := float64(db.Connections)/db.QueryTime.Seconds(), db.QueryTime-db.Rest
		connections := capacity * answerTime.Seconds() // a scale may leave a fraction
		size = fmt.Sprintf(" (%s connections of %v: %s queries/s)",
			format.Number(connections), answerTime, format.Number(capacity))
	}
	r.note("This rests on the modelled database" + size + ", which only queues. " +
		"A real one also slows down as its locks and processors are contended.")
}

// retryIfInconclusive makes a run, and once more if the first proves nothing.
func retryIfInconclusive(run func() (finding.Outcome, error)) (finding.Outcome, error) {
	outcome, err := run()
	if err == nil && !outcome.Evidence() {
		return run()
	}
	return outcome, err
}
