// Package report turns a record into what people and programs read: a table,
// a page, plots, JSON, JUnit and HdrHistogram logs. It uses no network.
package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
)

// Page is the name of the report in a result folder.
const Page = "report.html"

// A Report is a judged record, summed once for all that is made of it.
type Report struct {
	verdict.Result
	view *view
}

// New judges a record.
func New(rec *record.Record) Report {
	result := verdict.Judge(rec)
	return Report{result, newView(rec, result)}
}

// Write writes every derived file into dir, replacing those of an earlier call.
func (r Report) Write(dir string) error {
	v := r.view
	v.addTimelines()
	pictures := v.pictures()

	type file struct {
		name    string
		content func() ([]byte, error)
	}
	files := []file{
		{Page, func() ([]byte, error) { return v.page(pictures) }},
		{"result.json", v.json},
		{"summary.md", v.markdown},
		{"junit.xml", v.junit},
	}
	for _, p := range pictures {
		files = append(files, file{p.name + ".png", p.PNG})
	}
	for i, name := range logNames(v.Variants) {
		files = append(files, file{name, v.variants[i].hlog})
	}
	errs := make([]error, len(files))
	record.ParallelFor(len(files), func(i int) {
		content, err := files[i].content()
		if err != nil {
			errs[i] = fmt.Errorf("make %s: %w", files[i].name, err)
			return
		}
		errs[i] = os.WriteFile(filepath.Join(dir, files[i].name), content, 0o644)
	})
	return errors.Join(errs...)
}

// A picture is a file of its own, and a part of the page.
type picture struct {
	name string
	chart.Figure
}
