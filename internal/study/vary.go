package study

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A Setting is a setting of the scenario, and the values to try.
type Setting struct {
	Path string
	Range
	// Find is "least" or "most". If empty, the ends of the range decide.
	Find string
}

// ParseSetting reads PATH=LOW..HIGH.
func ParseSetting(text string) (*Setting, error) {
	path, values, found := strings.Cut(text, "=")
	if !found || slices.Contains(strings.Split(path, "."), "") {
		return nil, errors.New("write PATH=LOW..HIGH, such as database.connections=1..100")
	}
	r, err := ParseRange(values)
	return &Setting{Path: path, Range: r}, err
}

// The top-level keys that a search may not vary, and those that configure the reference service.
var (
	fixedKeys   = []string{"expect", "seed", "max_lag", "name", "description", "db_server"}
	serviceKeys = []string{"mitigations", "standby", "database", "service", "cache", "redis", "data"}
)

var databaseCPU = []string{"database", "cpu"}

// settingPath gives the setting's path in the builder's scenario, or says why varying it would mislead.
func (c *capacityStudy) settingPath() ([]string, error) {
	path := strings.Split(strings.TrimPrefix(c.Vary.Path, "variants."+c.study.Variant+"."), ".")
	isEnv := len(path) > 1 && path[0] == "target" && path[1] == "env"
	// A served reference service has these settings, but read them when it started.
	settingsAreFixed := c.can.ModelledDatabase && !c.can.Configurable
	switch {
	case path[0] == "variants":
		return nil, fmt.Errorf("the variant under study is %s; --variant takes another", c.study.Variant)
	case slices.Contains(fixedKeys, path[0]):
		return nil, fmt.Errorf("%s stays the same for every run of a search", path[0])
	case isEnv && !c.can.FreshStart:
		return nil, errors.New("target.env reaches only target.command and target.reset, and the scenario has neither")
	case slices.Equal(path, databaseCPU) && c.Vary.Low == 0:
		return nil, errors.New("a database.cpu of 0 is the model, not a smaller server; start from 0.02 or more")
	case settingsAreFixed && slices.Contains(serviceKeys, path[0]):
		return nil, fmt.Errorf("%s would not reach a service that is already running", path[0])
	}
	return path, nil
}

// narrowToScale keeps the search to values that the study's scale does not round.
func (c *capacityStudy) narrowToScale(path []string) error {
	scale := c.scaled.Options.Scale
	if scale == 1 {
		return nil
	}
	d, err := c.builder.document(0)
	if err != nil {
		return err
	}
	s, err := d.With("--vary", c.Vary.text(c.Vary.High), path...).Resolve(scenarios.Options{})
	if err != nil {
		return err
	}
	if !s.Variants[0].IsScaledInteger(path) {
		return nil
	}
	narrowed := *c.Vary
	narrowed.Range, err = c.Vary.wholeAt(scale)
	if err != nil {
		return err
	}
	c.Vary = &narrowed
	if narrowed.step > 1 {
		c.note(fmt.Sprintf("Only multiples of %v were tried, since scale %v would round any other value.",
			narrowed.step, scale))
	}
	return nil
}

// searchSetting searches a setting, at the scenario's own load and with its faults on.
func (c *capacityStudy) searchSetting(ctx context.Context) error {
	path, err := c.settingPath()
	if err == nil {
		err = c.narrowToScale(path)
	}
	if err != nil {
		return system.AsInputError(fmt.Errorf("--vary: %w", err))
	}
	trialAt := func(value float64, repeat int) trial {
		text := c.Vary.text(value)
		return trial{
			builder: c.builder, path: path, value: text, repeat: repeat, measured: atPeak,
			folder: "at-" + text, label: c.Vary.Path + "=" + text,
		}
	}
	// A value that the scenario refuses is reported before any run.
	middle, _ := c.Vary.midpoint(c.Vary.Low, c.Vary.High, 0)
	for _, value := range []float64{c.Vary.Low, c.Vary.High, middle} {
		if _, err := c.prepare(ctx, trialAt(value, 0)); err != nil {
			return err
		}
	}
	if err := c.open(); err != nil {
		return err
	}
	if slices.Equal(path, databaseCPU) {
		c.note(realDatabaseNote) // whatever the scenario itself has
	} else {
		c.noteDatabase(path[0] != "database")
	}

	s := &search{Range: c.Vary.Range, lowerIsHarder: c.Vary.Find != "most", precision: c.Precision, repeats: c.Repeat}
	s.probe = func(value float64, repeat int) (finding.Probe, error) {
		t := trialAt(value, repeat)
		run, rate, err := c.run(ctx, t)
		return finding.Probe{Level: finding.Level{Value: value, Text: t.value, Rate: rate}, Run: run}, err
	}
	err = s.searchFromEnds(c.Vary.Find != "")
	heading := finding.Search{Name: finding.Setting, Question: "Most " + c.Vary.Path, Path: c.Vary.Path, Unit: c.Vary.Unit}
	if s.lowerIsHarder {
		heading.Question = "Least " + c.Vary.Path
	}
	anyMissed := slices.ContainsFunc(s.probes, func(p finding.Probe) bool { return p.Outcome == finding.Missed })
	if err == nil && !anyMissed {
		heading.Notes = []string{
			"Both ends of the range pass, so the edge lies outside it or the setting does not matter here.",
		}
	}
	if slices.Equal(path, []string{"database", "connections"}) {
		heading.Warning = c.connectionsWarning()
	}
	c.addResult(s, heading, err)
	return err
}

// connectionsWarning keeps a search of database.connections from teaching that more is always better.
func (c *capacityStudy) connectionsWarning() string {
	if c.scaled.Variants[0].Database.QueryTime > 0 {
		return "More connections always give more throughput here only because the database is a model. " +
			"A real one gets slower with more connections once its CPU is full, so do not size a pool by this. " +
			"Set database.cpu to search a real one, or run the scenario database-cpu."
	}
	if c.study.Environment.DBThrottle == record.ThrottleSignals {
		return system.SignalsHidePoolCost + " Do not size a pool by this."
	}
	return "A real database can have too many connections as well as too few, and a search finds only one edge. " +
		"Values beyond those that were tried may fail."
}
