package studyreport

import (
	"cmp"
	"fmt"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

var limitNames = map[finding.Limit]string{
	finding.Service: "the service",
	finding.Machine: "this machine",
	finding.Cap:     "cachedrill's cap on connections",
	finding.Range:   "the range searched",
}

// Capacity reports a search for the highest load or the least resource, in capacity.json and capacity.png.
func Capacity(c *finding.Capacity) Report {
	r := newReport("capacity", c, c.Study)
	title := fmt.Sprintf("Capacity of %s, variant %s", c.Scenario, c.Variant)
	answers := document.NewTable("Question", "Answer", "Fails at", "Limit")
	for _, s := range c.Searches {
		answers.AddText(s.Question, answer(s), failsAt(s), cmp.Or(limitNames[s.Limit], "not known"))
		r.details = append(r.details, titledList(s.Question, evidence(s)...))
		r.appendix = append(r.appendix, probeSection(s))
	}
	r.answer = document.Section{document.NewHeading(1, title), answers, dangerZone(c)}
	for _, s := range c.Searches {
		if s.Warning != "" {
			r.answer = append(r.answer, document.NewList("Warning: "+s.Warning))
		}
	}
	r.details = append(r.details, notes(c.Study)...)
	r.plot = capacityPlot(c, title)
	return r
}

func dangerZone(c *finding.Capacity) document.List {
	if zone := c.DangerZone; zone != nil {
		return document.NewList(fmt.Sprintf("Danger zone: from %s to %s requests/s the service looks well, "+
			"but does not recover in time if it loses its cache.", format.Number(zone.From), format.Number(zone.Until)))
	}
	if c.AlwaysRecovers() {
		return document.NewList("No danger zone: the service recovers at the highest load that it was seen to hold.")
	}
	return nil
}

func levelText(s finding.Search, l finding.Level) string {
	if s.VariesSetting() {
		return l.Text
	}
	return fmt.Sprintf("%s/s (%s)", format.Number(l.Rate), l.Text)
}

func answer(s finding.Search) string {
	if s.Passes == nil {
		return "none found"
	}
	level := levelText(s, s.Passes.Level)
	switch {
	case !s.Confirmed:
		return level + ", unconfirmed"
	case s.Bound() == finding.AtLeast:
		return "at least " + level
	case s.Bound() == finding.AtMost:
		return "at most " + level
	}
	return level
}

func failsAt(s finding.Search) string {
	if !s.FailureConfirmed() {
		return "–"
	}
	return levelText(s, s.Fails.Level)
}

// evidence is what the search's answer rests on.
func evidence(s finding.Search) []string {
	var items []string
	if passes := s.Passes; passes != nil {
		item := fmt.Sprintf("%s passed %d of %d runs", passes.Text, passes.Met, passes.Met+passes.Missed)
		if fails := s.Fails; fails != nil && fails.Missed > 0 {
			item += fmt.Sprintf("; %s failed %d of %d", fails.Text, fails.Missed, fails.Met+fails.Missed)
		}
		items = append(items, item+".")
	}
	for _, broke := range s.Broke {
		items = append(items, fmt.Sprintf("Broke first, at %s: %s.", s.Fails.Text, broke))
	}
	if s.Cause != "" {
		items = append(items, s.Cause)
	}
	return append(items, s.Notes...)
}

func probeSection(s finding.Search) document.Section {
	table := document.NewTable(cmp.Or(s.Path, "Load"), "Outcome", "Availability", "p99", "Why", "Record")
	for _, p := range s.Probes {
		level, availability := levelText(s, p.Level), valueText(record.Share, p.Availability)
		table.AddText(level, string(p.Outcome), availability, p99Text(p.Figures), firstReason(p.Run), p.Folder)
	}
	return document.Section{document.NewHeading(2, "Probes: "+s.Question), table}
}
