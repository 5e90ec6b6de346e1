package document

import "slices"

// A Table has a cell for each column in each row. A terminal shows no header if no column has a title.
type Table struct {
	Columns []Column
	Rows    [][]Span
	Notes   []string // footnotes

	lastGroup string
}

// A Column says how its cells are set. All but its first three fields are for a terminal, where room is short.
type Column struct {
	Title   string
	Numeric bool // aligned right
	// Group, on the first column, shows a name only in the first of the consecutive rows that have it.
	Group bool

	// Redundant columns are left out, and Optional ones are if every cell says "no data".
	Redundant, Optional bool
	// DropOrder lets a column go when the table is too wide. The highest goes first, and 0 stays.
	DropOrder int
	// Below is for sentences, which are printed under their row.
	Below bool
}

// NewTable returns a table with a column of text for each title.
func NewTable(titles ...string) Table {
	var t Table
	for _, title := range titles {
		t.Columns = append(t.Columns, Column{Title: title})
	}
	return t
}

// Add appends a row.
func (t *Table) Add(cells ...Span) {
	row := slices.Clone(cells)
	if t.Columns[0].Group && row[0].Text == t.lastGroup {
		row[0] = Span{}
	}
	t.lastGroup = cells[0].Text
	t.Rows = append(t.Rows, row)
}

// AddText appends a row of plain cells.
func (t *Table) AddText(cells ...string) { t.Add(Texts(cells...)...) }

// IsEmpty implements Block.
func (t Table) IsEmpty() bool { return len(t.Rows) == 0 && len(t.Notes) == 0 }

// header is the titles as a row.
func (t Table) header() []Span {
	titles := make([]Span, len(t.Columns))
	for i, column := range t.Columns {
		titles[i] = Muted.Text(column.Title)
	}
	return titles
}
