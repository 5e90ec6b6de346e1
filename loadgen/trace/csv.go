package trace

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxRowLines bounds what a quote that is never closed can swallow.
const maxRowLines = 20

var (
	errQuote     = errors.New("a quote is stray or not closed")
	errShortRow  = errors.New("too few columns")
	errWideRow   = errors.New("more columns than the header; is a separator not quoted?")
	errOperation = errors.New("the operation is not a known read or write")
)

// A csvParser reads the chosen columns of each row.
type csvParser struct {
	feed       rowFeed
	reader     *csv.Reader
	header     []string
	headerLine int64 // this line and those above it are not data
	key        int
	time, op   int // -1 for none
	stamps     clock
	operations vocabulary
}

func csvLayout(source Source, l *lines) (layout, error) {
	t := sampleTable(l.sample)
	p := &csvParser{feed: rowFeed{lines: l}, operations: anyOperation()}
	p.reader = newCSVReader(&p.feed, t.separator)
	header := t.header(source)
	if header >= 0 {
		p.header, p.headerLine = t.rows[header], int64(header+1)
	}
	var errs [3]error
	p.key, errs[0] = t.column(p.header, "column", source.Column, keyNames)
	p.time, errs[1] = t.column(p.header, "time_column", source.TimeColumn, timeNames)
	p.op, errs[2] = t.column(p.header, "op_column", source.OpColumn, opNames)
	if err := errors.Join(errs[:]...); err != nil {
		return layout{}, err
	}
	if p.key < 0 {
		if t.filled > 1 {
			return layout{}, fmt.Errorf("set column to the one that holds the key (or format to keys, if the whole line is one): %s", t.describe(p.header))
		}
		p.key = 0
	}
	if p.op < 0 && p.header == nil {
		p.op = t.operationColumn(p.operations, p.key)
	}
	heading := ""
	if p.time >= 0 && p.time < len(p.header) {
		heading = p.header[p.time]
	}
	p.stamps.unit = unitOf(source.TimeUnit, heading)
	return layout{CSV, p.time >= 0, p.parse}, nil
}

// operationColumn finds a column of operations in a file with no header, so
// that its writes do not pass for reads. It returns -1 for none.
func (t table) operationColumn(operations vocabulary, key int) int {
	for column := range t.width {
		if column != key && most(t.cells(column, 0), func(cell string) bool { _, ok := operations.find(cell); return ok }) {
			return column
		}
	}
	return -1
}

func (p *csvParser) parse(line []byte, r *row) (err error) {
	if p.feed.lines.number <= p.headerLine {
		return nil
	}
	p.feed.start(line)
	cells, err := p.reader.Read()
	switch {
	case err != nil:
		return errQuote
	case filled(cells) == 0, slices.Equal(cells, p.header): // joined files repeat the header
		return nil
	case len(cells) <= max(p.key, p.time, p.op):
		return errShortRow
	case p.header != nil && len(cells) > len(p.header) && filled(cells[len(p.header):]) > 0:
		return errWideRow
	}
	if p.time >= 0 {
		stamp := strings.TrimSpace(cells[p.time])
		if p.reader.Comma == ';' {
			stamp = strings.Replace(stamp, ",", ".", 1) // semicolons go with decimal commas
		}
		if r.at, err = p.stamps.read(stamp); err != nil {
			return err
		}
	}
	if p.op >= 0 {
		var known bool
		if r.op, known = p.operations.find(strings.TrimSpace(cells[p.op])); !known {
			return errOperation
		}
		if r.op.kind == other {
			return nil
		}
	}
	// The clone lets go of the rest of the row while the key waits its turn.
	return r.addText(strings.Clone(strings.TrimSpace(cells[p.key])))
}

// A rowFeed gives csv.Reader one line, and more only when it asks for them to
// close a quote. So lines keep their numbers, and a bad row costs only itself.
type rowFeed struct {
	lines  *lines
	line   []byte
	unread bytes.Reader
	count  int
}

func (f *rowFeed) start(line []byte) {
	f.count = 0
	f.load(line)
}

func (f *rowFeed) load(line []byte) {
	f.line = append(append(f.line[:0], bytes.TrimRight(line, " \r\n")...), '\n')
	f.unread.Reset(f.line)
	f.count++
}

func (f *rowFeed) Read(p []byte) (int, error) {
	if f.unread.Len() == 0 {
		if f.count == maxRowLines {
			return 0, io.EOF
		}
		line, err := f.lines.next()
		if err != nil {
			return 0, err
		}
		f.load(line)
	}
	return f.unread.Read(p)
}
