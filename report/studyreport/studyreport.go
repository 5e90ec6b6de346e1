// Package studyreport renders what a study of many runs found (package finding): as text for a terminal, and as
// Markdown, JSON and a plot in the study's folder. Capacity and Ablation each make a Report.
package studyreport

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
	"github.com/cachedrill/cachedrill/report/document"
)

// Summary is the name of the Markdown file in a study's folder.
const Summary = "summary.md"

// A Report is a finding, ready to be shown and saved.
type Report struct {
	finding.Study
	name     string // of its JSON and PNG files
	json     func() ([]byte, error)
	answer   document.Section
	details  document.Document
	appendix document.Document // the single runs, which a terminal has shown as progress
	plot     chart.Figure
}

func newReport[F finding.Capacity | finding.Ablation](name string, found *F, study finding.Study) Report {
	encode := func() ([]byte, error) { return json.MarshalIndent(found, "", "  ") }
	return Report{Study: study, name: name, json: encode}
}

// Text is the report for a terminal. Blank lines set it off from the progress before it and the path after it.
func (r Report) Text() string {
	return "\n" + append(document.Document{r.answer}, r.details...).Text(document.Terminal{}) + "\n"
}

// Save writes the JSON, the plot and the summary into dir.
func (r Report) Save(dir string) error {
	plotFile := r.name + ".png"
	summary := slices.Concat(
		document.Document{r.answer, {document.Figure{Title: "The plot", File: plotFile}}},
		r.details,
		r.appendix,
		document.Document{{document.Caption(footer(r.Study))}},
	)
	data, err := r.json()
	return errors.Join(err,
		os.WriteFile(filepath.Join(dir, r.name+".json"), append(data, '\n'), 0o644),
		os.WriteFile(filepath.Join(dir, Summary), []byte(summary.Markdown()), 0o644),
		r.plot.WritePNG(filepath.Join(dir, plotFile)),
	)
}

// titledList is empty if all its items are.
func titledList(title string, items ...string) document.Section {
	if !slices.ContainsFunc(items, func(item string) bool { return item != "" }) {
		return nil
	}
	return document.Section{document.NewHeading(2, title), document.NewList(items...)}
}

func notes(s finding.Study) document.Document {
	return document.Document{titledList("Notes", s.Notes...), titledList("Stopped early", s.Stopped)}
}

func footer(s finding.Study) string {
	e := s.Environment
	system := fmt.Sprintf("Redis %s, database %s, %s link", e.Redis, e.DB, e.Link)
	if e.DBThrottle != "" {
		system += ", CPU limit by " + e.DBThrottle
	}
	if !e.KnowsServers() {
		system = e.Service
	}
	return fmt.Sprintf("%s, scale %v; %d cores, %s; took %s", system, e.Scale, e.Cores, e.CPU, format.Seconds(s.Seconds))
}

func valueText(unit record.Unit, v *float64) string {
	if v == nil {
		return format.NoData
	}
	return format.In(unit, *v)
}

func p99Text(f finding.Figures) string {
	if f.P99TimedOut {
		return format.Timeout
	}
	return valueText(record.Seconds, f.P99)
}

func firstReason(r finding.Run) string {
	if len(r.Reasons) == 0 {
		return ""
	}
	return r.Reasons[0]
}
