package report

import (
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

// partialMark follows a figure that was measured in only part of its window.
const partialMark = "‡"

// An availability below these is shown as a warning, and as bad.
const (
	lowAvailability = 0.99
	badAvailability = 0.9
)

// A cellFunc gives one figure of a window.
type cellFunc func(*record.Window) document.Span

// A figureColumn is a column of a table that has a row for each window.
type figureColumn struct {
	title     string
	cell      cellFunc
	dropOrder int // see document.Column
}

// figureTable starts a table whose rows are variants, in groups.
func (v *view) figureTable(groupTitle string, columns []figureColumn) document.Table {
	t := document.Table{Columns: []document.Column{{Title: groupTitle, Group: true}, v.variantColumn(false)}}
	for _, c := range columns {
		t.Columns = append(t.Columns, document.Column{Title: c.title, Numeric: true, DropOrder: c.dropOrder})
	}
	return t
}

// figureRow is a row of a figureTable.
func figureRow(group string, variant *variantView, w *record.Window, columns []figureColumn) []document.Span {
	row := document.Texts(group, variant.Name)
	for _, c := range columns {
		row = append(row, c.cell(w))
	}
	return row
}

func (v *view) variantColumn(isGroup bool) document.Column {
	return document.Column{Title: "variant", Group: isGroup, Redundant: v.isSingleRun()}
}

// figureCell mutes a figure that says that there was nothing.
func figureCell(text string) document.Span {
	if text == format.NoData || text == "0" || text == "0%" {
		return document.Muted.Text(text)
	}
	return document.Text(text)
}

func partialCell(text string) document.Span {
	return document.Span{Text: text + partialMark, Tone: document.Warning, Caveat: document.Partial}
}

// whollyMeasured reports whether a figure stands for all of its window.
func whollyMeasured(w *record.Window, m record.Metric) bool { return w.Coverage(m) >= 1 }

// valueCell shows a metric in its own unit.
func valueCell(m record.Metric) cellFunc { return valueCellIn(m.Unit(), m) }

func valueCellIn(unit record.Unit, m record.Metric) cellFunc {
	return func(w *record.Window) document.Span {
		value, ok := w.Value(m)
		switch {
		case !ok:
			return figureCell(format.NoData)
		case !whollyMeasured(w, m):
			return partialCell(format.In(unit, value))
		}
		return figureCell(format.In(unit, value))
	}
}

func (v *view) latencyCell(m record.Metric) cellFunc {
	return func(w *record.Window) document.Span {
		if format.AtTimeout(w, m, v.Timeout) {
			return document.Span{Text: format.Timeout, Tone: document.Warning, Caveat: document.TimedOut}
		}
		return figureCell(format.Of(w, m))
	}
}

// serverLatencyCell tells a server that gave no reply from one that was not measured.
func serverLatencyCell(m record.Metric) cellFunc {
	return func(w *record.Window) document.Span {
		_, replies, _ := m.WaitCounts()
		if whollyMeasured(w, replies) && w.Count(replies) == 0 {
			return document.Muted.Text("none")
		}
		return valueCell(m)(w)
	}
}

// shareCell shows an outcome as a share of the requests.
func shareCell(m record.Metric) cellFunc {
	return func(w *record.Window) document.Span {
		if share, ok := w.Share(m); ok {
			return figureCell(format.Percent(share))
		}
		return figureCell(format.NoData)
	}
}

func availabilityCell(w *record.Window) document.Span {
	availability, ok := w.Value(record.Availability)
	tone := document.Plain
	switch {
	case !ok:
		tone = document.Muted
	case availability < badAvailability:
		tone = document.Bad
	case availability < lowAvailability:
		tone = document.Warning
	}
	return tone.Text(format.Of(w, record.Availability))
}

// requestColumns begin every table of figures.
func (v *view) requestColumns() []figureColumn {
	return []figureColumn{
		{"offered/s", valueCell(record.Offered), 0},
		{"available", availabilityCell, 0},
		{"p50", v.latencyCell("p50"), 0},
		{"p99", v.latencyCell("p99"), 0},
	}
}
