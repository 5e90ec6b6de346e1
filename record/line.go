package record

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// The files of a result folder that nothing else can be derived from.
const (
	File         = "record.jsonl"
	scenarioFile = "scenario.yaml"
)

// The first line of the raw record is its header.
type firstLine struct {
	Header *Header `json:"header"`
	Sum    string  `json:"sum,omitempty"`
}

// Every other line holds one event of the run that it names.
type line struct {
	origin
	Start      *Start    `json:"start,omitempty"`
	Interval   *Interval `json:"interval,omitempty"`
	FaultStart *Fault    `json:"fault_start,omitempty"`
	Fault      *Fault    `json:"fault,omitempty"`
	End        *End      `json:"end,omitempty"`
	Sum        string    `json:"sum,omitempty"` // see checksum, which writes and checks it
}

// origin lets a line be traced to its run when it is seen alone, as in a log.
type origin struct {
	Variant string `json:"variant"`
	Repeat  int    `json:"repeat"`
	Shard   int    `json:"shard"`
	Hash    string `json:"hash"`
}

// A sequence checks that lines come in a possible order. The writer and the
// reader share it, so whatever could be written can be read.
type sequence struct {
	header Header
	runs   []origin // the last is the current one
	open   bool
	length time.Duration // of the current run so far, which is where its next interval must begin
}

func (s *sequence) accept(l line) error {
	switch {
	case l.Hash != s.header.Hash || l.Shard != s.header.Shard.Index:
		return fmt.Errorf("the line is of another scenario or shard (hash %q, shard %d)", l.Hash, l.Shard)
	case l.Start != nil:
		return s.start(l.origin, *l.Start)
	case !s.open || l.origin != s.runs[len(s.runs)-1]:
		return fmt.Errorf("no run of variant %q is under way", l.Variant)
	case l.Interval != nil:
		return s.interval(l.Interval)
	case l.End != nil:
		if !slices.Contains([]Ending{Lost, Finished, Interrupted, Aborted}, l.End.Ending) {
			return fmt.Errorf("%q is no way for a run to end", l.End.Ending)
		}
		s.open = false
		if l.End.Redone {
			s.runs = s.runs[:len(s.runs)-1]
		}
	case l.Fault == nil && l.FaultStart == nil:
		return errors.New("the line holds no start, interval, fault or end")
	}
	return nil
}

func (s *sequence) start(o origin, start Start) error {
	_, declared := s.header.Variant(start.Variant)
	switch {
	case s.open:
		return errors.New("a run starts before the last one has ended")
	case !declared || start.Variant != o.Variant || start.Repeat != o.Repeat:
		return fmt.Errorf("variant %q, repeat %d, is not what the record declares", start.Variant, start.Repeat)
	case slices.Contains(s.runs, o):
		return fmt.Errorf("variant %q, repeat %d, is run twice", o.Variant, o.Repeat)
	}
	s.runs, s.open, s.length = append(s.runs, o), true, 0
	return nil
}

func (s *sequence) interval(i *Interval) error {
	switch {
	case i.From != s.length:
		return fmt.Errorf("an interval begins at %v, but the one before ended at %v", i.From, s.length)
	case i.Length <= 0:
		return fmt.Errorf("the interval at %v has no length", i.From)
	case len(i.Streams) != len(s.header.Streams):
		return fmt.Errorf("the interval at %v has %d streams, not %d", i.From, len(i.Streams), len(s.header.Streams))
	case hasNegative(i.Counts), slices.ContainsFunc(i.Streams, func(s Stream) bool { return hasNegative(s.Counts) }):
		return fmt.Errorf("the interval at %v has a negative count", i.From)
	}
	for metric, gap := range i.Gaps {
		if gap.Growth < 0 || gap.From < 0 || gap.From > i.From {
			return fmt.Errorf("the interval at %v has an impossible gap in %s", i.From, metric)
		}
	}
	s.length = i.Until()
	return nil
}

func hasNegative(counts map[Metric]int64) bool {
	for _, n := range counts {
		if n < 0 {
			return true
		}
	}
	return false
}
