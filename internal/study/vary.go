package study

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A Setting is a setting of the scenario, and the values to try.
type Setting struct {
	Path string
	Range
	// Find is "least" or "most". If empty, the ends of the span decide.
	Find string
}

// ParseSetting reads PATH=LOW..HIGH.
func ParseSetting(text string) (*Setting, error) {
	path, values, found := strings.Cut(text, "=")
	if !found || slices.Contains(strings.Split(path, "."), "") {
		return nil, errors.New("write PATH=LOW..HIGH, such as database.connections=1..100")
	}
	span, err := ParseRange(values)
	return &Setting{Path: path, Range: span}, err
}

// settingPath places the setting in the subject, or says why varying it would mislead.
func (c *capacity) settingPath() ([]string, error) {
	v := c.subject.variant()
	path := strings.Split(strings.TrimPrefix(c.Vary.Path, "variants."+v.Name+"."), ".")
	switch {
	case path[0] == "variants":
		return nil, fmt.Errorf("--vary: the variant under study is %s; --variant takes another", v.Name)
	case slices.Contains([]string{"expect", "seed", "max_lag", "name", "description", "db_server"}, path[0]):
		return nil, fmt.Errorf("--vary: %s stays the same for every run of a search", path[0])
	case len(path) > 1 && path[0] == "target" && path[1] == "env" && v.Target != nil && len(v.Target.Command)+len(v.Target.Reset) == 0:
		return nil, errors.New("--vary: target.env reaches only target.command and target.reset, and the scenario has neither")
	case v.Target != nil && slices.Contains([]string{"mitigations", "standby", "database", "service", "cache", "redis", "data"}, path[0]) && v.Target.Reference:
		return nil, fmt.Errorf("--vary: %s would not reach a service that is already running", path[0])
	}
	return path, nil
}

// followScale keeps the search to values that the study's scale does not round.
func (c *capacity) followScale(path []string) error {
	scale := c.scaled.Options.Scale
	if scale == 1 {
		return nil
	}
	d, err := c.subject.document(0)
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
	if narrowed.Range, err = c.Vary.exactAt(scale); err != nil {
		return err
	}
	c.Vary = &narrowed
	if narrowed.step > 1 {
		c.note(fmt.Sprintf("Only multiples of %v were tried, since scale %v would round any other value.", narrowed.step, scale))
	}
	return nil
}

// vary searches a setting, at the scenario's own load and with its faults on.
func (c *capacity) vary(ctx context.Context) error {
	path, err := c.settingPath()
	if err != nil {
		return runner.AsInputError(err)
	}
	if err := c.followScale(path); err != nil {
		return runner.AsInputError(fmt.Errorf("--vary: %w", err))
	}
	at := func(value float64, repeat int) trial {
		text := c.Vary.text(value)
		return trial{subject: c.subject, path: path, value: text, repeat: repeat, shown: atPeak, folder: "at-" + text, label: c.Vary.Path + "=" + text}
	}
	middle, _ := c.Vary.between(c.Vary.Low, c.Vary.High, 0)
	for _, value := range []float64{c.Vary.Low, c.Vary.High, middle} {
		if _, err := c.prepare(ctx, at(value, 0)); err != nil {
			return err
		}
	}
	if err := c.open(); err != nil {
		return err
	}
	c.noteModel(path[0] != "database")

	s := &search{Range: c.Vary.Range, least: c.Vary.Find != "most", precision: c.Precision, repeats: c.Repeat}
	s.probe = func(value float64, repeat int) (finding.Probe, error) {
		t := at(value, repeat)
		run, rate, err := c.run(ctx, t)
		return finding.Probe{Level: finding.Level{Value: value, Text: t.value, Rate: rate}, Run: run}, err
	}
	err = s.fromEnds(c.Vary.Find != "")
	about := finding.Search{Name: finding.Setting, Question: "Most " + c.Vary.Path, Path: c.Vary.Path, Unit: c.Vary.Unit}
	if s.least {
		about.Question = "Least " + c.Vary.Path
	}
	if err == nil && !slices.ContainsFunc(s.probes, func(p finding.Probe) bool { return p.Outcome == finding.Missed }) {
		about.Notes = []string{"Both ends of the range pass, so the edge lies outside it or the setting does not matter here."}
	}
	c.keep(s, about, err)
	return err
}
