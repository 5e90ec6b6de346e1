// Package report turns a record into what people and programs read: a table,
// a page, plots, JSON, JUnit and HdrHistogram logs. It uses no network.
package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
	"github.com/cachedrill/cachedrill/report/verdict"
)

// Page is the name of the report in a result folder.
const Page = "report.html"

// Write judges the record and writes every derived file into dir, replacing
// those of an earlier call. The result is good even if a file cannot be written.
func Write(dir string, rec *record.Record) (verdict.Result, error) {
	result := verdict.Judge(rec)
	v := newView(rec, result)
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
	for i, name := range logNames(rec.Variants) {
		files = append(files, file{name, v.variants[i].hlog})
	}
	errs := make([]error, len(files))
	record.Spread(len(files), func(i int) {
		content, err := files[i].content()
		if err != nil {
			errs[i] = fmt.Errorf("make %s: %w", files[i].name, err)
			return
		}
		errs[i] = os.WriteFile(filepath.Join(dir, files[i].name), content, 0o644)
	})
	return result, errors.Join(errs...)
}

// A picture is a file of its own, and a part of the page.
type picture struct {
	name string
	chart.Figure
}
