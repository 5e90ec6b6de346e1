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
	"github.com/cachedrill/cachedrill/internal/system"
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
func Capacity(ctx context.Context, setup Setup, o CapacityOptions) (_ *finding.Capacity, dir string, _ error) {
	found := &finding.Capacity{}
	r, err := newTrialRunner(ctx, setup, &found.Study)
	if err != nil {
		return nil, "", err
	}
	if !r.builder.judgesAnswers() {
		r.builder = r.builder.withDefaultObjective()
		r.note("No expectation is about the answers, so one was added: availability above 99%. " +
			"Set a latency ceiling for a sharper edge.")
	}
	if !r.can.FreshStart {
		r.note("The service was neither restarted nor reset between runs, so one may have warmed or harmed the next. " +
			"Give target.command or target.reset.")
	}
	c := &capacityStudy{trialRunner: r, CapacityOptions: o, found: found}
	if o.Vary != nil {
		err = c.searchSetting(ctx)
	} else {
		err = c.searchLoads(ctx)
	}
	if err == nil && found.Searches[0].Passes == nil {
		found.Verdict = verdict.Fail
		if found.Searches[0].Limit != finding.Service {
			found.Verdict = verdict.Invalid
		}
	}
	return found, r.dir, r.close(ctx, err)
}

// A capacityStudy makes the searches of one call of Capacity.
type capacityStudy struct {
	*trialRunner
	CapacityOptions
	found *finding.Capacity
}

func (c *capacityStudy) wants(name string) bool {
	return len(c.Only) == 0 || slices.Contains(c.Only, name)
}

// searchLoads answers the questions about load. Each search starts from the last answer.
func (c *capacityStudy) searchLoads(ctx context.Context) error {
	for _, name := range c.Only {
		if valid := []string{finding.Drill, finding.Warm, finding.Recovery}; !slices.Contains(valid, name) {
			return system.AsInputError(fmt.Errorf("--only: %w", units.Unknown("search", name, valid)))
		}
	}
	within := cmp.Or(c.RecoverWithin, max(5*time.Second, 5*c.scaled.Timeout))
	recovery, err := c.recoveryDrill(ctx, within)
	if err == nil {
		err = c.open()
	}
	if err != nil {
		return err
	}
	c.noteDatabase(true)
	// With nothing to disturb the cache, the first two are one question.
	if c.wants(finding.Drill) && (!c.builder.isWarm() || !c.wants(finding.Warm)) {
		t := trial{builder: c.builder, measured: atPeak}
		if err := c.searchLoad(ctx, finding.Drill, "Highest load with its faults on", t); err != nil {
			return err
		}
	}
	if c.wants(finding.Warm) {
		t := trial{builder: c.builder.warm(), measured: atPeak}
		if err := c.searchLoad(ctx, finding.Warm, "Highest load with a warm cache", t); err != nil {
			return err
		}
	}
	warm := c.found.Search(finding.Warm)
	if recovery == nil || warm != nil && warm.Passes == nil {
		return nil
	}
	if warm != nil { // to recover from a load that it cannot hold is no use
		c.Load.High = warm.Passes.Value
	}
	question := "Highest load that recovers within " + format.Duration(within) + " of losing the cache"
	if err := c.searchLoad(ctx, finding.Recovery, question, *recovery); err != nil {
		return err
	}
	c.found.DangerZone = dangerZone(c.found.Search(finding.Warm), c.found.Search(finding.Recovery))
	return nil
}

// recoveryDrill gives the trial that loses the cache, or nil if there is none to run.
func (c *capacityStudy) recoveryDrill(ctx context.Context, within time.Duration) (*trial, error) {
	fault, lasts, err := c.builder.cacheLoss(c.Loss)
	if err != nil || !c.wants(finding.Recovery) {
		return nil, system.AsInputError(err)
	}
	t := trial{measured: onceRecovered}
	if fault == "" {
		err = system.AsInputError(errors.New("only you can empty your service's cache; " +
			"add a fault that does, such as an exec, and name it with --loss"))
	} else {
		t.builder = c.builder.withCacheLoss(fault, lasts, within)
		_, err = c.prepare(ctx, t)
	}
	if err == nil {
		return &t, nil
	}
	if askedFor := len(c.Only) > 0 || c.Loss != "" || c.RecoverWithin != 0; askedFor {
		return nil, fmt.Errorf("recovery cannot be drilled: %w", err)
	}
	c.note(fmt.Sprintf("Recovery was not drilled: %v.", c.secrets.HideError(err)))
	return nil, nil
}

// searchLoad searches the multiples of a trial's traffic.
func (c *capacityStudy) searchLoad(ctx context.Context, name, question string, t trial) error {
	s := &search{Range: c.Load, precision: c.Precision, repeats: c.Repeat, boundedByGenerator: true}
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
	err := s.searchFrom(start)
	c.addResult(s, finding.Search{Name: name, Question: question}, err)
	return err
}

// addResult adds what a search found, under the name and question of heading.
func (c *capacityStudy) addResult(s *search, heading finding.Search, err error) {
	if len(s.probes) == 0 {
		return
	}
	r := s.result(err == nil)
	r.Name, r.Question, r.Path, r.Unit = heading.Name, heading.Question, heading.Path, heading.Unit
	r.Warning = heading.Warning
	r.Notes = slices.Concat(heading.Notes, s.contradictions(r))
	c.found.Searches = append(c.found.Searches, r)
}

// dangerZone is the loads that the service holds with a warm cache, but cannot recover at.
// There is none unless the service itself failed to recover.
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
