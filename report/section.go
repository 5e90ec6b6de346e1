package report

import (
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
)

// A section is a titled part of a report, which the terminal, the page and the
// summary each know how to show. All its text is plain; they escape it.
type section struct {
	Title   string
	Table   *table
	Items   []string // a list, after the table
	Caption string   // how to read it; left out of the terminal
	// Routine says that it holds nothing out of the ordinary, so a terminal leaves it out.
	Routine bool
}

type table struct {
	Columns []column
	Rows    []row
}

type column struct {
	Title   string
	Numeric bool
	// Spare columns give way on a terminal, the highest first, before short text
	// is wrapped. 0 stays.
	Spare int
	// Below is for sentences: a terminal prints them under their row.
	Below bool
}

type row struct {
	Cells []cell
	First bool // of a group of rows
}

type cell struct {
	Text string
	Tone tone
}

// A tone is also a class of the page's style sheet.
type tone string

const (
	plain   tone = ""
	good    tone = "good"
	warning tone = "warning"
	bad     tone = "bad"
	muted   tone = "muted"
)

func toneOf(v verdict.Verdict) tone {
	return map[verdict.Verdict]tone{
		verdict.NotJudged: muted, verdict.Pass: good, verdict.Fail: bad,
		verdict.Invalid: bad, verdict.Interrupted: warning,
	}[v]
}

// add appends a row to the group named by its first cell, which is shown once.
func (t *table) add(first bool, group string, cells ...cell) {
	if !first {
		group = ""
	}
	t.Rows = append(t.Rows, row{First: first, Cells: append([]cell{{Text: group}}, cells...)})
}

// results are what every output opens with.
func (v *view) results() []section { return filled(v.overview()) }

// findings follow them in every output. A new kind of finding is listed here.
func (v *view) findings() []section {
	return filled(v.diagnosis(), v.byStream(), v.statuses(), v.faults(), v.expectations(),
		section{Title: "Notes", Items: v.notes()})
}

func filled(sections ...section) []section {
	return slices.DeleteFunc(sections, func(s section) bool { return len(s.Items) == 0 && (s.Table == nil || len(s.Table.Rows) == 0) })
}
