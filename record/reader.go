package record

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cachedrill/cachedrill/internal/parallel"
)

// maxLineLength is far above any real line: a header holds a scenario, and an
// interval at most 250 KB for each stream.
const maxLineLength = 256 << 20

// A reader gives the checked lines of a record, in order.
type reader struct {
	sequence
	file    *os.File
	scanner *bufio.Scanner
	number  int       // of the last line scanned
	torn    bool      // the last line scanned has no line ending
	ahead   int       // how many lines to decode at once
	queue   []rawLine // decoded, not yet checked
	sum     checksum
	summed  bool // the lines end in checksums
}

// A rawLine is a line as it was decoded, before it is checked against those before it.
type rawLine struct {
	line
	text   []byte
	number int
	torn   bool
	err    error
}

// open reads the header of the record in dir.
func open(dir string, ahead int) (*reader, error) {
	file, err := os.Open(filepath.Join(dir, File))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a result folder: it has no %s", dir, File)
	} else if err != nil {
		return nil, err
	}
	r := &reader{file: file, scanner: bufio.NewScanner(file), ahead: ahead}
	r.scanner.Buffer(make([]byte, 64<<10), maxLineLength)
	r.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, token, err := bufio.ScanLines(data, atEOF)
		r.torn = advance > 0 && data[advance-1] != '\n'
		return advance, token, err
	})
	if err := r.readHeader(); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s:%d: %w", file.Name(), max(r.number, 1), err)
	}
	return r, nil
}

func (r *reader) readHeader() error {
	text, ok := r.scan()
	if !ok {
		return errors.Join(errors.New("the record has no header"), r.scanner.Err())
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	// The format is read alone first: a newer header need not fit our Header.
	var version struct{ Header struct{ Format int } }
	err := json.Unmarshal(text, &version)
	switch format := version.Header.Format; {
	case err != nil:
		return fmt.Errorf("the header is damaged: %w", err)
	case format > Format:
		return fmt.Errorf("the record is in format %d and this cachedrill reads up to %d; use a newer one",
			format, Format)
	case format < 1:
		return errors.New("the record does not begin with a header")
	}
	first := firstLine{Header: &r.header}
	err = decode(text, &first)
	r.summed = r.header.Format > 1 || first.Sum != ""
	if err == nil && r.summed {
		err = r.sum.verify(text)
	}
	if err != nil {
		return fmt.Errorf("the header is damaged: %w", err)
	}
	if r.header.Format == 1 {
		r.header.omitFromFormat1()
	}
	if r.header.Interval <= 0 || r.header.Duration <= 0 {
		return errors.New("the header is damaged: it has no interval or no duration")
	}
	return nil
}

// scan returns the next line that is not blank.
func (r *reader) scan() ([]byte, bool) {
	for r.scanner.Scan() {
		r.number++
		if text := bytes.TrimSpace(r.scanner.Bytes()); len(text) > 0 {
			return bytes.Clone(text), true
		}
	}
	return nil, false
}

// next returns io.EOF after the last whole line.
func (r *reader) next() (line, error) {
	if len(r.queue) == 0 {
		r.fill()
	}
	if len(r.queue) == 0 {
		if err := r.scanner.Err(); err != nil {
			return line{}, fmt.Errorf("%s:%d: %w", r.file.Name(), r.number+1, err)
		}
		return line{}, io.EOF
	}
	raw := r.queue[0]
	r.queue = r.queue[1:]
	if raw.err != nil && raw.torn {
		return line{}, io.EOF
	}
	if raw.err == nil {
		raw.err = cmp.Or(r.accept(raw.line), r.verify(raw))
	}
	if raw.err != nil {
		return line{}, fmt.Errorf("%s:%d: the record is damaged: %w", r.file.Name(), raw.number, raw.err)
	}
	return raw.line, nil
}

// verify looks for damage that leaves a line readable and in its place.
func (r *reader) verify(raw rawLine) error {
	switch {
	case r.summed:
		return r.sum.verify(raw.text)
	case raw.Interval != nil:
		return checkFormat1(raw.Interval)
	}
	return nil
}

// decode refuses a field that it does not know. With one letter of a name
// changed, what the field held would otherwise be lost without a word.
func decode[T line | firstLine](text []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if decoder.InputOffset() != int64(len(text)) {
		return errors.New("the line goes on after its end")
	}
	return nil
}

// fill scans the next lines into the queue, and decodes them on all cores.
func (r *reader) fill() {
	for len(r.queue) < r.ahead {
		text, ok := r.scan()
		if !ok {
			break
		}
		r.queue = append(r.queue, rawLine{text: text, number: r.number, torn: r.torn})
	}
	parallel.For(len(r.queue), func(i int) {
		raw := &r.queue[i]
		raw.err = decode(raw.text, &raw.line)
	})
}
