package document

import (
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
)

// Widths in terminal columns.
const (
	minTextWidth   = 10 // text is never wrapped to less
	longTextWidth  = 30 // text that is wider is wrapped before any column is dropped
	maxGroupIndent = 20 // of the sentences under a row
)

func (w *textWriter) table(t Table) {
	widths := t.naturalWidths(w.Width > 0)
	for w.Width > 0 && totalWidth(widths) > w.Width-len(w.indent) {
		t.narrow(widths)
	}
	if header := t.header(); slices.ContainsFunc(header, Span.hasText) {
		w.row(t, widths, header, true)
	}
	belowIndent := gap
	if t.Columns[0].Group && widths[0] > 0 {
		belowIndent += strings.Repeat(" ", min(widths[0], maxGroupIndent)) + gap
	}
	for _, row := range t.Rows {
		w.row(t, widths, row, false)
		for i, column := range t.Columns {
			if column.Below && row[i].hasText() {
				w.wrapped(belowIndent, belowIndent, row[i])
			}
		}
	}
	for _, note := range t.Notes {
		w.wrapped("", gap, Text(note))
	}
}

// naturalWidths gives each column the room that its cells need, and 0 if it is not shown as a column.
// With wrapTitles, the title of a column of figures may take a line for each word.
func (t Table) naturalWidths(wrapTitles bool) []int {
	widths := make([]int, len(t.Columns))
	for i, column := range t.Columns {
		hasData := slices.ContainsFunc(t.Rows, func(row []Span) bool { return row[i].Text != format.NoData })
		if column.Below || column.Redundant || column.Optional && !hasData {
			continue
		}
		texts := []string{column.Title}
		if column.Numeric && wrapTitles {
			texts = strings.Split(column.Title, " ")
		}
		for _, row := range t.Rows {
			texts = append(texts, row[i].Text)
		}
		for _, text := range texts {
			widths[i] = max(widths[i], format.Width(format.Plain(text)))
		}
	}
	return widths
}

func totalWidth(widths []int) int {
	total := -len(gap)
	for _, width := range widths {
		if width > 0 {
			total += width + len(gap)
		}
	}
	return total
}

// narrow takes one step towards a table that fits. In order of preference it wraps long text, drops a column that
// has a DropOrder, wraps short text, and drops the last column. A figure is never wrapped.
func (t Table) narrow(widths []int) {
	droppable, widestText, last := -1, -1, -1
	for i, column := range t.Columns {
		if widths[i] == 0 {
			continue
		}
		last = i
		if column.DropOrder > 0 && (droppable < 0 || column.DropOrder > t.Columns[droppable].DropOrder) {
			droppable = i
		}
		canWrap := !column.Numeric && widths[i] > minTextWidth
		if canWrap && (widestText < 0 || widths[i] > widths[widestText]) {
			widestText = i
		}
	}
	hasLongText := widestText >= 0 && widths[widestText] > longTextWidth
	switch {
	case droppable >= 0 && !hasLongText:
		widths[droppable] = 0
	case widestText >= 0:
		widths[widestText]--
	default:
		widths[last] = 0
	}
}

// row writes cells that may each take several lines. Those of the header sit on its last line.
func (w *textWriter) row(t Table, widths []int, cells []Span, isHeader bool) {
	wrapped := make([][]string, len(cells))
	height := 0
	for i, cell := range cells {
		if widths[i] > 0 {
			wrapped[i] = format.Wrap(cell.Text, widths[i])
			height = max(height, len(wrapped[i]))
		}
	}
	lines := make([][]string, height)
	for i, cell := range cells {
		if widths[i] == 0 {
			continue
		}
		blanks := make([]string, height-len(wrapped[i]))
		texts := slices.Concat(wrapped[i], blanks)
		if isHeader {
			texts = slices.Concat(blanks, wrapped[i])
		}
		for n, text := range texts {
			lines[n] = append(lines[n], w.padded(cell.Tone.Text(text), widths[i], t.Columns[i].Numeric))
		}
	}
	for _, line := range lines {
		w.line(strings.Join(line, gap))
	}
}

func (w *textWriter) padded(span Span, width int, alignRight bool) string {
	padding := strings.Repeat(" ", max(width-format.Width(span.Text), 0))
	if alignRight {
		return padding + w.colored(span)
	}
	return w.colored(span) + padding
}
