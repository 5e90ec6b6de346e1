package trace

import (
	"encoding/csv"
	"io"
	"slices"
	"strings"
)

const separators = "\t;,"

// A table is the first rows of a CSV file.
type table struct {
	separator rune
	width     int        // that of most rows
	filled    int        // the most cells in use in a row of that width
	rows      [][]string // one for each line; nil if it is blank or unreadable
}

// sampleTable splits the sample by the separator that gives the most rows of one width.
func sampleTable(sample []string) table {
	var best table
	bestRows := -1
	for _, separator := range separators {
		t, widths := table{separator: separator, width: 1, filled: 1}, map[int]int{}
		for _, line := range sample {
			cells, err := newCSVReader(strings.NewReader(line), separator).Read()
			if err != nil || filled(cells) == 0 {
				cells = nil
			}
			t.rows = append(t.rows, cells)
			if widths[len(cells)]++; len(cells) > 0 && widths[len(cells)] >= widths[t.width] {
				t.width = len(cells)
			}
		}
		for _, cells := range t.rows {
			if len(cells) == t.width {
				t.filled = max(t.filled, filled(cells))
			}
		}
		rows := widths[t.width]
		if t.width == 1 {
			rows = 0
		}
		if rows > bestRows || rows == 0 && bestRows == 0 {
			best, bestRows = t, rows
		}
	}
	return best
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
	r.TrimLeadingSpace = separator != '\t' // or empty cells would vanish
	return r
}

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}

// header returns the index of the header row, or -1.
func (t table) header(source Source) int {
	if source.Header != nil && !*source.Header {
		return -1
	}
	for _, name := range []string{source.Column, source.TimeColumn, source.OpColumn} {
		if i := slices.IndexFunc(t.rows, func(cells []string) bool {
			return isName(name) && t.isFull(cells) && len(named(cells, name)) > 0
		}); i >= 0 {
			return i
		}
	}
	// Titles and notes may stand above the header, but data may not.
	first := -1
	for i, cells := range t.rows {
		if !t.isFull(cells) {
			continue
		}
		if first < 0 {
			first = i
		}
		if !slices.ContainsFunc(cells, isValue) && len(named(cells, slices.Concat(keyNames, idNames, timeNames, opNames)...)) > 0 {
			return i
		}
		if i > first+maxTitleRows {
			break
		}
	}
	if first >= 0 && (source.Header != nil || t.headsValues(first)) {
		return first
	}
	return -1
}

const maxTitleRows = 5

// isFull tells a row of the table from a title, which a spreadsheet pads with empty cells.
func (t table) isFull(cells []string) bool {
	return filled(cells) >= min(t.filled, 2)
}

// headsValues reports whether row i is all words, above a column of numbers or times.
func (t table) headsValues(i int) bool {
	if slices.ContainsFunc(t.rows[i], isValue) {
		return false
	}
	for column := range t.width {
		cells := t.cells(column, i+1)
		// Nearly all, since most hexadecimal keys start with a digit too.
		if words := slices.DeleteFunc(slices.Clone(cells), isValue); 10*len(words) < len(cells) {
			return true
		}
	}
	return false
}

// cells returns a column, from the given row down.
func (t table) cells(column, from int) (cells []string) {
	for _, row := range t.rows[from:] {
		if column < len(row) {
			cells = append(cells, strings.TrimSpace(row[column]))
		}
	}
	return cells
}

func isValue(cell string) bool { return cell != "" && cell[0] >= '0' && cell[0] <= '9' }
