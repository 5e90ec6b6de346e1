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
	table      table
	input      rowSource
	reader     *csv.Reader
	key        int
	time, op   int // -1 for none
	times      timeParser
	operations operationSet
}

// csvLayout finds a CSV file's separator, header and columns.
func csvLayout(source Source, lines *lineReader) (layout, error) {
	t, err := readTable(lines.sample, source)
	if err != nil {
		return layout{}, err
	}
	p := &csvParser{table: t, input: rowSource{lines: lines}, operations: csvOperations()}
	p.reader = newCSVReader(&p.input, t.separator)
	var errs [3]error
	p.key, errs[0] = t.column("column", source.Column, keyNames)
	p.time, errs[1] = t.column("time_column", source.TimeColumn, timeNames)
	p.op, errs[2] = t.column("op_column", source.OpColumn, opNames)
	if err := errors.Join(errs[:]...); err != nil {
		return layout{}, err
	}
	if p.key < 0 && t.used > 1 {
		const advice = "set column to the one that holds the key (or format to keys, if the whole line is one)"
		return layout{}, fmt.Errorf("%s: %s", advice, t.describe())
	}
	p.key = max(p.key, 0) // the only column
	if t.header == nil && source.Header == nil {
		if err := t.checkHeaderless(p.operations); err != nil {
			return layout{}, err
		}
	}
	if t.header == nil && p.op < 0 {
		p.op = t.operationColumn(p.operations, p.key)
	}
	heading := ""
	if p.time >= 0 && p.time < len(t.header) {
		heading = t.header[p.time]
	}
	p.times.unit = unitOf(source.TimeUnit, heading)
	return layout{CSV, p.time >= 0, p.parse}, nil
}

// operationColumn finds a column of operations in a file with no header, so
// that its writes do not pass for reads. It returns -1 for none.
func (t table) operationColumn(operations operationSet, key int) int {
	for column := range t.width {
		if column != key && majority(t.cells(column, 0), operations.has) {
			return column
		}
	}
	return -1
}

func (p *csvParser) parse(line []byte, r *row) error {
	if p.input.lines.number <= int64(p.table.headerLine) {
		return nil
	}
	p.input.start(line)
	cells, err := p.reader.Read()
	header := p.table.header
	switch {
	case err != nil:
		return errQuote
	case !slices.ContainsFunc(cells, isFilled), slices.Equal(cells, header): // joined files repeat the header
		return nil
	case len(cells) <= max(p.key, p.time, p.op):
		return errShortRow
	case header != nil && len(cells) > len(header) && slices.ContainsFunc(cells[len(header):], isFilled):
		return errWideRow
	}
	if p.time >= 0 {
		timestamp := strings.TrimSpace(cells[p.time])
		if p.reader.Comma == ';' {
			timestamp = strings.Replace(timestamp, ",", ".", 1) // semicolons go with decimal commas
		}
		r.at, err = p.times.parse(timestamp)
		if err != nil {
			return err
		}
	}
	if p.op >= 0 {
		var known bool
		r.op, known = p.operations.find(strings.TrimSpace(cells[p.op]))
		if !known {
			return errOperation
		}
		if r.op.kind == opOther {
			return nil
		}
	}
	// The cells share one string, which a key in the reorder buffer would keep alive.
	return r.addText(strings.Clone(strings.TrimSpace(cells[p.key])))
}

// A rowSource gives csv.Reader one line, and more only when it asks for them to
// close a quote. So lines keep their numbers, and a bad row costs only itself.
type rowSource struct {
	lines  *lineReader
	line   []byte
	unread bytes.Reader
	loaded int // lines of the current row
}

func (s *rowSource) start(line []byte) {
	s.loaded = 0
	s.load(line)
}

func (s *rowSource) load(line []byte) {
	s.line = append(append(s.line[:0], bytes.TrimRight(line, " \r\n")...), '\n')
	s.unread.Reset(s.line)
	s.loaded++
}

func (s *rowSource) Read(p []byte) (int, error) {
	if s.unread.Len() == 0 {
		if s.loaded == maxRowLines {
			return 0, io.EOF
		}
		line, err := s.lines.next()
		if err != nil {
			return 0, err
		}
		s.load(line)
	}
	return s.unread.Read(p)
}
