package record

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
)

const redoneNote = "Runs made again because the generator fell behind: %d. The figures leave those attempts out."

// Read loads the result in dir. A record that was cut off, even in the middle
// of a line, is read as far as it goes, and its last run's Ending is Lost.
func Read(dir string) (*Record, error) {
	const linesAhead = 256 // enough to keep every core decoding
	r, err := open(dir, linesAhead)
	if err != nil {
		return nil, err
	}
	defer r.file.Close()
	rec := &Record{Header: r.header}
	var redos int  // the discarded attempts at the next run
	var redone int // those at all runs
	for {
		l, err := r.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if l.Start != nil {
			rec.Runs = append(rec.Runs, Run{Start: *l.Start, Redos: redos})
			redos = 0
		}
		rec.Runs[len(rec.Runs)-1].add(l)
		if l.End != nil && l.End.Redone {
			redos = rec.Runs[len(rec.Runs)-1].Redos + 1
			rec.Runs = rec.Runs[:len(rec.Runs)-1]
			redone++
		}
	}
	for i := range rec.Runs {
		rec.Runs[i].endFaultsInForce(rec.Runs[i].Length())
	}
	if len(rec.Runs) > 0 && rec.Environment.Sources != nil {
		maps.Copy(rec.Environment.Sources, rec.Runs[0].Sources)
	}
	if redone > 0 {
		rec.Notes = append(rec.Notes, fmt.Sprintf(redoneNote, redone))
	}
	return rec, nil
}

// add applies one line to the run that it belongs to.
func (r *Run) add(l line) {
	switch {
	case l.Interval != nil:
		r.Intervals = append(r.Intervals, *l.Interval)
	case l.FaultStart != nil:
		started := *l.FaultStart
		started.InForce = true
		r.Faults = append(r.Faults, started)
	case l.Fault != nil:
		r.removeStartOf(*l.Fault)
		r.Faults = append(r.Faults, *l.Fault)
	case l.End != nil:
		r.End = *l.End
		r.RemoveUnknown()
	}
}

// RemoveUnknown takes the figures that End lists as unknown out of every interval.
func (r *Run) RemoveUnknown() {
	for _, m := range r.Unknown {
		for _, in := range r.Intervals {
			delete(in.Counts, m)
			delete(in.Gauges, m)
			delete(in.Gaps, m)
		}
	}
}

// removeStartOf drops the entry that was added when a fault began, now that its end is known.
func (r *Run) removeStartOf(ended Fault) {
	for i, f := range slices.Backward(r.Faults) {
		if f.InForce && f.At == ended.At && f.Kind == ended.Kind && f.Name == ended.Name {
			r.Faults = slices.Delete(r.Faults, i, i+1)
			return
		}
	}
}

// endFaultsInForce makes the faults that were never lifted last as long as the record.
func (r *Run) endFaultsInForce(length time.Duration) {
	for i, f := range r.Faults {
		if f.InForce {
			r.Faults[i].Until = max(length, f.At)
		}
	}
}
