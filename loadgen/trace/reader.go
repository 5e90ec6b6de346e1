package trace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"time"
)

// An Entry is one request of a trace.
type Entry struct {
	// At counts from the first request and never decreases. It is 0 throughout
	// a trace that has no times.
	At    time.Duration
	Key   string
	Write bool
	// Method is the HTTP method, for an access log.
	Method string
}

const maxKeyBytes = 8 << 10

// A row is what one line says: an operation on some keys.
type row struct {
	at   time.Duration // on the file's own clock
	op   operation
	keys []string
}

// A parser fills in a row from a line that is not blank. For a header or the like
// it adds no key. Its errors never quote the line, which may hold a secret.
type parser func(line []byte, r *row) error

// A Reader streams the requests of a trace, in order of time if it has times.
type Reader struct {
	source  Source
	lines   *lineReader
	layout  layout
	buffer  reorderBuffer
	row     row
	taken   int   // of row.keys
	rowLine int64 // the line on which row starts
	err     error // what ended the file

	skipped      int64
	skippedUntil int64 // the last line counted in skipped
	firstSkipped string
	leftOut      [opKinds]int64   // lines, by kind of operation
	operations   map[string]int64 // lines, by operation; nil unless summarizing
}

// Open starts reading a trace. It refuses one that holds no request to replay.
func Open(source Source) (*Reader, error) { return open(source, nil) }

func open(source Source, operations map[string]int64) (*Reader, error) {
	if err := source.Check(); err != nil {
		return nil, err
	}
	lines, err := openLines(source.File)
	if err != nil {
		return nil, err
	}
	r := &Reader{source: source, lines: lines, operations: operations}
	if err := r.start(); err != nil {
		lines.file.Close()
		return nil, err
	}
	return r, nil
}

// start reads ahead, so that the first call of Next is as quick as any other.
func (r *Reader) start() (err error) {
	r.layout, err = detectFormat(r.source, r.lines)
	if err != nil {
		return fmt.Errorf("%s: %w", r.source.File, err)
	}
	r.advance()
	found := r.err == nil
	if found && r.Timed() {
		r.fill(math.MaxInt)
	}
	switch {
	case r.err != nil && !errors.Is(r.err, io.EOF):
		return r.err
	case found:
		return nil
	case r.skipped > 0:
		return fmt.Errorf("%s has no request that can be read as format %s: %s",
			r.source.File, r.layout.format, r.firstSkipped)
	case r.leftOut[opWrite] > 0:
		return fmt.Errorf("%s has no reads, only %d writes; set writes to replay them", r.source.File, r.leftOut[opWrite])
	}
	return fmt.Errorf("%s holds no requests", r.source.File)
}

// Next returns the next request, or io.EOF after the last.
func (r *Reader) Next() (Entry, error) {
	if !r.Timed() {
		r.advance()
		if r.err != nil {
			return Entry{}, r.err
		}
		return r.take(), nil
	}
	// A little reading at each call spares the caller a pause at each second.
	r.fill(2)
	if r.buffer.betweenSeconds() {
		r.fill(math.MaxInt)
	}
	if r.buffer.held == 0 {
		return Entry{}, r.err
	}
	return r.buffer.pop(), nil
}

// fill moves up to n requests from the file to the reorder buffer, while it wants more.
func (r *Reader) fill(n int) {
	for ; n > 0 && r.buffer.wantsMore(); n-- {
		r.advance()
		if r.err != nil {
			return
		}
		switch err := r.buffer.push(r.take()); {
		case errors.Is(err, errOutOfOrder):
			r.skip(err)
		case err != nil:
			r.err = fmt.Errorf("%s: line %d: %w", r.source.File, r.rowLine, err)
		}
	}
}

// take returns the next request of the current row.
func (r *Reader) take() Entry {
	e := Entry{At: r.row.at, Key: r.row.keys[r.taken], Write: r.row.op.kind == opWrite}
	if r.Paths() {
		e.Method = r.row.op.name
	}
	r.taken++
	return e
}

// advance reads on until there is a request to take, or r.err is set.
func (r *Reader) advance() {
	for r.err == nil && r.taken == len(r.row.keys) {
		r.row, r.taken = row{keys: r.row.keys[:0]}, 0
		replay := r.readRow()
		if !replay {
			r.row.keys = r.row.keys[:0]
		}
	}
}

// readRow reads one line and reports whether it is to be replayed.
func (r *Reader) readRow() bool {
	line, err := r.lines.next()
	r.rowLine = r.lines.number
	switch {
	case err == nil && len(bytes.TrimSpace(line)) == 0:
		return false
	case err == nil:
		err = r.layout.parse(line, &r.row)
	case errors.Is(err, io.EOF):
		r.err = io.EOF
		return false
	case !errors.Is(err, errLongLine):
		r.err = fmt.Errorf("%s: after line %d: %w", r.source.File, r.lines.number, err)
		return false
	}
	if err == nil {
		err = checkKeys(r.row.keys)
	}
	if err != nil {
		r.skip(err)
		return false
	}
	op := r.row.op
	if r.operations != nil && op.name != "" {
		r.operations[op.name]++
	}
	if op.kind == opOther || op.kind == opWrite && !r.source.Writes {
		r.leftOut[op.kind]++
		return false
	}
	return true
}

func checkKeys(keys []string) error {
	for _, key := range keys {
		if key == "" {
			return errors.New("the key is empty")
		}
		if len(key) > maxKeyBytes {
			return errors.New("the key is longer than 8 KiB")
		}
	}
	return nil
}

// skip counts the current row's lines as unreadable, once.
func (r *Reader) skip(why error) {
	if r.skipped == 0 {
		r.firstSkipped = fmt.Sprintf("line %d: %v", r.rowLine, why)
	}
	r.skipped += r.lines.number - max(r.rowLine-1, r.skippedUntil)
	r.skippedUntil = r.lines.number
}

// Format is the format that was named or recognised.
func (r *Reader) Format() string { return r.layout.format }

// Timed reports whether the requests have times.
func (r *Reader) Timed() bool { return r.layout.timed }

// Paths reports whether the keys are URL paths from an access log. Each starts
// with a slash and is fit for a request line as it stands.
func (r *Reader) Paths() bool { return r.layout.format == Access }

// Skipped returns how many lines were unreadable so far, and the number and
// problem of the first.
func (r *Reader) Skipped() (n int64, first string) { return r.skipped, r.firstSkipped }

// Close closes the file.
func (r *Reader) Close() error { return r.lines.file.Close() }
