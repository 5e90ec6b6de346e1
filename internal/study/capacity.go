package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/units"
)

// CapacityOptions say what Capacity looks for.
type CapacityOptions struct {
	// Precision is how far apart, as a share, the ends of the bracket may be.
	Precision float64

	// Vary, if set, is a setting to search in place of the load.
	Vary *Setting

	Load Range    // the multiples of the traffic to try
	Only []string // of finding.Drill, Warm and Recovery; all if empty
	// Loss names the scenario's fault that loses the cache.
	Loss string
	// RecoverWithin is 5s or five timeouts, whichever is longer, if 0.
	RecoverWithin time.Duration
}

// Capacity searches for the highest load, or the least or most of a setting, at
// which a variant meets its expectations. With no error there is a finding, and
// a folder, even if the study was cut short.
func Capacity(ctx context.Context, setup Setup, q CapacityOptions) (_ *finding.Capacity, dir string, _ error) {
	found := &finding.Capacity{}
	b, err := newBench(ctx, setup, &found.Study)
	if err != nil {
		return nil, "", err
	}
	var added bool
	if b.subject, added = b.subject.answering(); added {
		b.note("No expectation is about the answers, so one was added: availability above 99%. Set a latency ceiling for a sharper edge.")
	}
	if t := b.subject.variant().Target; t != nil && len(t.Command)+len(t.Reset) == 0 {
		b.note("The service was neither restarted nor reset between runs, so one may have warmed or harmed the next. Give target.command or target.reset.")
	}
	c := &capacity{bench: b, CapacityOptions: q, found: found}
	if q.Vary != nil {
		err = c.vary(ctx)
	} else {
		err = c.loads(ctx)
	}
	if err == nil && found.Searches[0].Passes == nil {
		found.Verdict = verdict.Fail
		if found.Searches[0].Limit != finding.Service {
			found.Verdict = verdict.Invalid
		}
	}
	return found, b.dir, b.close(ctx, err)
}

type capacity struct {
	*bench
	CapacityOptions
	found *finding.Capacity
}

func (c *capacity) asks(name string) bool { return len(c.Only) == 0 || slices.Contains(c.Only, name) }

// loads answers the questions about load. Each search starts from the last answer.
func (c *capacity) loads(ctx context.Context) error {
	for _, name := range c.Only {
		if valid := []string{finding.Drill, finding.Warm, finding.Recovery}; !slices.Contains(valid, name) {
			return runner.AsInputError(fmt.Errorf("--only: %w", units.Unknown("search", name, valid)))
		}
	}
	within := cmp.Or(c.RecoverWithin, max(5*time.Second, 5*c.scaled.Timeout))
	losing, err := c.recoveryDrill(ctx, within)
	if err == nil {
		err = c.open()
	}
	if err != nil {
		return err
	}
	c.noteModel(true)
	// With nothing to disturb the cache, the first two are one question.
	if c.asks(finding.Drill) && (!c.subject.isWarm() || !c.asks(finding.Warm)) {
		if err := c.searchLoad(ctx, finding.Drill, "Highest load with its faults on", trial{subject: c.subject, shown: atPeak}); err != nil {
			return err
		}
	}
	if c.asks(finding.Warm) {
		if err := c.searchLoad(ctx, finding.Warm, "Highest load with a warm cache", trial{subject: c.subject.warm(), shown: atPeak}); err != nil {
			return err
		}
	}
	warm := c.found.Search(finding.Warm)
	if losing == nil || warm != nil && warm.Passes == nil {
		return nil
	}
	if warm != nil { // to recover from a load that it cannot hold is no use
		c.Load.High = warm.Passes.Value
	}
	question := "Highest load that recovers within " + format.Duration(within) + " of losing the cache"
	if err := c.searchLoad(ctx, finding.Recovery, question, *losing); err != nil {
		return err
	}
	c.found.DangerZone = dangerZone(c.found.Search(finding.Warm), c.found.Search(finding.Recovery))
	return nil
}

// recoveryDrill gives the trial that loses the cache, or nil if there is none to run.
func (c *capacity) recoveryDrill(ctx context.Context, within time.Duration) (*trial, error) {
	fault, lasts, err := c.subject.loss(c.Loss)
	if err != nil || !c.asks(finding.Recovery) {
		return nil, runner.AsInputError(err)
	}
	if fault == "" {
		err = runner.AsInputError(errors.New("only you can empty your service's cache; add a fault that does, such as an exec, and name it with --loss"))
	} else {
		t := trial{subject: c.subject.losing(fault, lasts, within), shown: onceRecovered}
		if _, err = c.prepare(ctx, t); err == nil {
			return &t, nil
		}
	}
	if len(c.Only) > 0 || c.Loss != "" || c.RecoverWithin != 0 {
		return nil, fmt.Errorf("recovery cannot be drilled: %w", err)
	}
	c.note(fmt.Sprintf("Recovery was not drilled: %v.", c.secrets.HideError(err)))
	return nil, nil
}

func (c *capacity) searchLoad(ctx context.Context, name, question string, t trial) error {
	s := &search{Range: c.Load, precision: c.Precision, repeats: c.Repeat, toMachine: true}
	s.probe = func(load float64, repeat int) (finding.Probe, error) {
		text := c.Load.text(load) + "x"
		t.load, t.repeat, t.folder = load, repeat, name+"-"+text
		t.label = name + " at " + text
		run, rate, err := c.run(ctx, t)
		return finding.Probe{Level: finding.Level{Value: load, Text: text, Rate: rate}, Run: run}, err
	}
	start := 1.0
	for _, earlier := range c.found.Searches {
		if earlier.Passes != nil {
			start = earlier.Passes.Value
		}
	}
	err := s.from(start)
	c.keep(s, finding.Search{Name: name, Question: question}, err)
	return err
}

// keep adds what a search found, under the heading that about gives.
func (c *capacity) keep(s *search, about finding.Search, err error) {
	if len(s.probes) == 0 {
		return
	}
	r := s.result(err == nil)
	r.Name, r.Question, r.Path, r.Unit = about.Name, about.Question, about.Path, about.Unit
	r.Notes = slices.Concat(about.Notes, s.disorder(r))
	c.found.Searches = append(c.found.Searches, r)
}

// dangerZone needs the service itself to have failed to recover.
func dangerZone(warm, recovery *finding.Search) *finding.Zone {
	if warm == nil || recovery == nil || recovery.Limit != finding.Service {
		return nil
	}
	zone := &finding.Zone{Until: warm.Passes.Rate}
	if recovery.Passes != nil {
		zone.From = recovery.Passes.Rate
	}
	return zone
}
