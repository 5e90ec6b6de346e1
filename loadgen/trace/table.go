package trace

import (
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// separators are the values of the setting of that name.
var separators = map[string]rune{"comma": ',', "semicolon": ';', "tab": '\t'}

// maxTitleRows is how far below the first row a header is looked for by its usual names.
const maxTitleRows = 6

// A table is the first lines of a CSV file, split into cells.
type table struct {
	separator rune
	rows      [][]string // one for each line; nil if it is blank or unreadable
	width     int        // the median of the rows' widths
	used      int        // the most cells that are filled in a row of that width
	header    []string   // nil if there is none
	// headerLine is the header's line number, or 0. Data starts below it.
	headerLine int
}

// readTable splits the sample with the separator that is set, or else with the one
// that splits most rows. If several do, as when cells hold decimal commas, only
// a header with a known name can tell them apart: a title may pass for any other.
func readTable(sample []string, source Source) (table, error) {
	if separator, ok := separators[source.Separator]; ok {
		return newTable(sample, separator, source), nil
	}
	var (
		names            []string
		fits, withHeader []table
	)
	for _, name := range slices.Sorted(maps.Keys(separators)) {
		t := newTable(sample, separators[name], source)
		// Rows that leave out their last cells may be narrower than their header.
		i := t.findNamedHeader(source)
		splitsHeader := i >= 0 && len(t.rows[i]) > 1
		if t.width == 1 && !splitsHeader {
			continue
		}
		names, fits = append(names, name), append(fits, t)
		if splitsHeader {
			withHeader = append(withHeader, t)
		}
	}
	switch {
	case len(fits) == 0:
		return newTable(sample, ',', source), nil // it has one column
	case len(fits) == 1:
		return fits[0], nil
	case len(withHeader) == 1:
		return withHeader[0], nil
	}
	return table{}, fmt.Errorf("the rows can be split in more than one way; set separator to %s",
		strings.Join(names, " or "))
}

func newTable(sample []string, separator rune, source Source) table {
	t := table{separator: separator, rows: make([][]string, len(sample)), width: 1, used: 1}
	var widths []int
	for i, line := range sample {
		cells, err := newCSVReader(strings.NewReader(line), separator).Read()
		if err == nil && slices.ContainsFunc(cells, isFilled) {
			t.rows[i] = cells
			widths = append(widths, len(cells))
		}
	}
	if len(widths) > 0 {
		slices.Sort(widths)
		t.width = widths[len(widths)/2]
	}
	for _, cells := range t.rows {
		if len(cells) == t.width {
			t.used = max(t.used, count(cells, isFilled))
		}
	}
	if i := t.findHeader(source); i >= 0 {
		t.header, t.headerLine = t.rows[i], i+1
	}
	return t
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
	r.TrimLeadingSpace = separator != '\t' // or empty cells would vanish
	return r
}

// findHeader returns the index of the header row, or -1. Where no row has a known
// name, it is the first row, if the source says so or that is all words above a column of numbers.
func (t table) findHeader(source Source) int {
	if i := t.findNamedHeader(source); i >= 0 {
		return i
	}
	first := slices.IndexFunc(t.rows, t.isTableRow)
	if first < 0 {
		return -1
	}
	isHeader := allWords(t.rows[first]) && t.hasNumbersBelow(first)
	if source.Header != nil {
		isHeader = *source.Header
	}
	if !isHeader {
		return -1
	}
	return first
}

// findNamedHeader returns the index of the row with a name that the source asks for,
// or else of one near the top with a usual name, or else -1.
func (t table) findNamedHeader(source Source) int {
	first := slices.IndexFunc(t.rows, t.isTableRow)
	denied := source.Header != nil && !*source.Header
	if first < 0 || denied {
		return -1
	}
	for _, name := range []string{source.Column, source.TimeColumn, source.OpColumn} {
		hasName := func(cells []string) bool { return t.isTableRow(cells) && len(findHeadings(cells, name)) > 0 }
		if i := slices.IndexFunc(t.rows, hasName); i >= 0 && isName(name) {
			return i
		}
	}
	for i, cells := range t.rows {
		if !t.isTableRow(cells) {
			continue
		}
		if allWords(cells) && len(findHeadings(cells, usualNames...)) > 0 {
			return i
		}
		if i >= first+maxTitleRows {
			break // further down, a key that happens to be such a name would cost the rows above it
		}
	}
	return -1
}

// checkHeaderless refuses a table in which no header was found, unless its first
// row is plainly data: it has a digit or an operation in it.
func (t table) checkHeaderless(operations operationSet) error {
	isData := func(cell string) bool { return strings.ContainsFunc(cell, unicode.IsDigit) || operations.has(cell) }
	first := slices.IndexFunc(t.rows, t.isTableRow)
	if first >= 0 && !slices.ContainsFunc(t.rows[first], isData) {
		return fmt.Errorf("line %d could be a header or data; set header to true or false", first+1)
	}
	return nil
}

// isTableRow tells a row of the table from a title, which a spreadsheet pads with empty cells.
func (t table) isTableRow(cells []string) bool { return count(cells, isFilled) >= min(t.used, 2) }

// hasNumbersBelow reports whether some column holds numbers or times below a row.
func (t table) hasNumbersBelow(row int) bool {
	for column := range t.width {
		cells := t.cells(column, row+1)
		// Over nine in ten, since most hexadecimal keys start with a digit too.
		if 10*count(cells, startsWithDigit) > 9*len(cells) {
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

func allWords(cells []string) bool { return !slices.ContainsFunc(cells, startsWithDigit) }

func startsWithDigit(cell string) bool { return cell != "" && cell[0] >= '0' && cell[0] <= '9' }
