package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// A Writer appends to a raw record. Each line is handed to the operating system
// before the call returns, so a killed process loses only its open interval.
// It is safe for concurrent use.
type Writer struct {
	mu       sync.Mutex
	file     *os.File
	sequence sequence
	sum      checksum
	failed   error // after a failed write nothing follows, so only the last line can be torn
}

// Vacant returns an error if a result cannot be written to dir without
// overwriting something.
func Vacant(dir string) error {
	entries, err := os.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("result folder: %w", err)
	case len(entries) > 0:
		return fmt.Errorf("result folder %s already holds %s; choose a new or empty one", dir, entries[0].Name())
	}
	return nil
}

// Create begins a result in dir, which must be new or empty.
func Create(dir string, h Header) (*Writer, error) {
	if err := Vacant(dir); err != nil {
		return nil, err
	}
	h.Format = cmp.Or(h.Format, Format) // merged shards keep their own, which says what they measured
	first, err := json.Marshal(firstLine{Header: &h})
	if err != nil {
		return nil, fmt.Errorf("encode the record's header: %w", err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("result folder: %w", err)
	}
	// O_EXCL settles it when two runs find the same folder vacant.
	file, err := os.OpenFile(filepath.Join(dir, File), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, fmt.Errorf("result folder: %w", err)
	}
	w := &Writer{file: file, sequence: sequence{header: h}}
	err = w.write(first)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, scenarioFile), []byte(cmp.Or(h.Runnable, h.Source)), 0o644)
	}
	if err != nil {
		w.discard()
		return nil, err
	}
	return w, nil
}

// Start begins a run. The lines that follow belong to it, until End.
func (w *Writer) Start(s Start) error { return w.add(line{Start: &s}) }

// Interval appends the run's next interval.
func (w *Writer) Interval(i Interval) error { return w.add(line{Interval: &i}) }

// FaultStart appends a fault that is about to be applied. If the record breaks
// off before Fault is called for it, it is read as still in force.
func (w *Writer) FaultStart(f Fault) error { return w.add(line{FaultStart: &f}) }

// Fault appends a fault that has been lifted, or could not be.
func (w *Writer) Fault(f Fault) error { return w.add(line{Fault: &f}) }

// End ends the run.
func (w *Writer) End(e End) error { return w.add(line{End: &e}) }

// Close flushes the record to disk. It reports an earlier failure to write, and
// may be called again.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := errors.Join(w.file.Sync(), w.file.Close())
	if w.failed == nil && !errors.Is(err, os.ErrClosed) {
		w.failed = err
	}
	return w.failed
}

func (w *Writer) add(l line) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failed != nil {
		return w.failed
	}
	switch s := &w.sequence; {
	case l.Start != nil:
		l.origin = origin{l.Start.Variant, l.Start.Repeat, s.header.Shard.Index, s.header.Hash}
	case s.open:
		l.origin = s.runs[len(s.runs)-1]
	default:
		return fmt.Errorf("write %s: no run is under way", w.file.Name())
	}
	text, err := json.Marshal(l)
	if err == nil {
		err = w.sequence.accept(l)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", w.file.Name(), err)
	}
	return w.write(text)
}

func (w *Writer) write(text []byte) error {
	_, w.failed = w.file.Write(append(w.sum.seal(text), '\n'))
	return w.failed
}

// discard removes what Create made, so that the folder can be used again.
func (w *Writer) discard() {
	_ = w.Close() // the caller has an error to report already
	_ = os.Remove(w.file.Name())
	_ = os.Remove(filepath.Join(filepath.Dir(w.file.Name()), scenarioFile))
}
