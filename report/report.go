// Package report renders a run's record for people and programs. It judges nothing, which is the work of
// internal/analysis, and it uses no network.
//
// New has the record judged and diagnosed, and sums its windows once into a view (view.go). Every output reads that:
//
//   - The terminal text, summary.md and report.html are three arrangements (documents.go) of the same sections, such
//     as those of overview.go and faults.go. Package document writes them, and does all escaping.
//   - The plots (figures.go, plot_*.go) are figures of package chart, saved as PNG and embedded in the page as SVG.
//   - result.json (json.go), junit.xml (junit.go) and the HdrHistogram logs (hlog.go) are for programs.
//
// Progress shows a run while it goes. The packages auditreport, comparereport, planreport and studyreport render what
// the other commands find.
package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/parallel"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

// The names of the reports in a result folder.
const (
	Page    = "report.html"
	Summary = "summary.md"
	JUnit   = "junit.xml"
)

// TerminalWidth is the most columns that text for a terminal takes.
const TerminalWidth = 100

// A Report is a judged record, ready to be rendered.
type Report struct {
	verdict.Result
	view *view
}

// New judges a record.
func New(rec *record.Record) Report {
	result := verdict.Judge(rec)
	return Report{result, newView(rec, result)}
}

// Table prints the results in 100 columns, ending with the verdict. It leaves to the page whatever says nothing
// about this result.
func (r Report) Table(w io.Writer, color bool) {
	text := r.view.terminalDocument().Text(document.Terminal{Width: TerminalWidth, Color: color})
	_, _ = io.WriteString(w, text) // the same figures are in the result folder
}

// Write writes every derived file into dir, replacing those of an earlier call.
func (r Report) Write(dir string) error {
	v := r.view
	v.addTimelines()
	figures := v.figures()

	files := []File{
		{Page, func() ([]byte, error) { return v.page(figures) }},
		{"result.json", v.json},
		{Summary, v.markdown},
		{JUnit, v.junit},
	}
	for _, f := range figures {
		files = append(files, File{f.name + ".png", f.PNG})
	}
	for i, name := range logNames(v.Variants) {
		files = append(files, File{name, v.variants[i].hlog})
	}
	return WriteFiles(dir, files)
}

// A File is one file of a result folder, and what makes it.
type File struct {
	Name    string
	Content func() ([]byte, error)
}

// WriteFiles makes the files in parallel. One that fails does not stop the others.
func WriteFiles(dir string, files []File) error {
	errs := make([]error, len(files))
	parallel.For(len(files), func(i int) {
		content, err := files[i].Content()
		if err != nil {
			errs[i] = fmt.Errorf("make %s: %w", files[i].Name, err)
			return
		}
		errs[i] = os.WriteFile(filepath.Join(dir, files[i].Name), content, 0o644)
	})
	return errors.Join(errs...)
}
