package record

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cachedrill/cachedrill/internal/parallel"
)

// A shard is one record being merged, and its part of the current run.
type shard struct {
	*reader
	dir     string
	run     *Run      // without intervals; nil if the shard never began it
	current *Interval // nil once the run has no more
}

// Merge adds up the shards of one run into a new record in out, an interval at
// a time. Server counts, gauges and faults are shard 0's. Records that are not
// shards of the same run are refused; a shard that is missing, cut short or out
// of step is named among each run's Problems.
func Merge(out string, dirs []string) error {
	if len(dirs) == 0 {
		return errors.New("there are no shards to merge")
	}
	shards := make([]*shard, len(dirs))
	for i, dir := range dirs {
		r, err := open(dir, 1)
		if err != nil {
			return err
		}
		defer r.file.Close()
		shards[i] = &shard{reader: r, dir: dir}
	}
	if err := checkShards(shards); err != nil {
		return err
	}
	slices.SortFunc(shards, func(a, b *shard) int { return cmp.Compare(a.index(), b.index()) })
	w, err := Create(out, mergedHeader(shards))
	if err != nil {
		return err
	}
	for err == nil {
		err = mergeRun(w, shards)
	}
	if errors.Is(err, io.EOF) {
		return w.Close()
	}
	w.discard()
	return err
}

func (s *shard) index() int { return s.header.Shard.Index }

// mergeRun returns io.EOF when no shard has another run.
func mergeRun(w *Writer, shards []*shard) error {
	begun, err := beginRun(shards)
	if err != nil {
		return err
	}
	if err := w.Start(begun[0].run.Start); err != nil {
		return err
	}
	if err := mergeIntervals(w, slices.Clone(begun)); err != nil {
		return err
	}
	if begun[0].index() == 0 {
		begun[0].run.endFaultsInForce(begun[0].length)
		for _, f := range begun[0].run.Faults {
			if err := w.Fault(f); err != nil {
				return err
			}
		}
	}
	return w.End(mergedEnd(shards, begun))
}

// mergeIntervals writes the sum of the shards' intervals until the last shard has no more.
func mergeIntervals(w *Writer, active []*shard) error {
	for {
		errs := make([]error, len(active))
		parallel.For(len(active), func(i int) { errs[i] = active[i].advance() })
		active = slices.DeleteFunc(active, func(s *shard) bool { return s.current == nil })
		if err := cmp.Or(errs...); err != nil || len(active) == 0 {
			return err
		}
		sum, err := mergeInterval(active)
		if err != nil {
			return err
		}
		if err := w.Interval(sum); err != nil {
			return err
		}
	}
}

// beginRun reads the start of each shard's next run, and returns the shards that have one.
func beginRun(shards []*shard) (begun []*shard, err error) {
	for _, s := range shards {
		s.run = nil
		l, err := s.next() // the sequence lets only a start follow an end
		if errors.Is(err, io.EOF) {
			continue
		} else if err != nil {
			return nil, err
		}
		s.run = &Run{Start: *l.Start}
		begun = append(begun, s)
		if a, b := begun[0].run.Start, s.run.Start; a.Variant != b.Variant || a.Repeat != b.Repeat {
			return nil, fmt.Errorf("%s ran variant %q, repeat %d, when %s ran variant %q, repeat %d",
				s.dir, b.Variant, b.Repeat, begun[0].dir, a.Variant, a.Repeat)
		}
	}
	if len(begun) == 0 {
		return nil, io.EOF
	}
	return begun, nil
}

// advance reads to the run's next interval, or to its end.
func (s *shard) advance() error {
	s.current = nil
	for s.current == nil && s.open {
		l, err := s.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case l.Interval != nil:
			s.current = l.Interval
		default:
			s.run.add(l)
		}
	}
	return nil
}

// mergeInterval adds up the shards' current intervals.
func mergeInterval(shards []*shard) (Interval, error) {
	first := shards[0].current
	sum := Interval{From: first.From, Streams: make([]Stream, len(first.Streams))}
	if shards[0].index() == 0 {
		sum.Counts, sum.Gauges, sum.Gaps = first.Counts, first.Gauges, first.Gaps
	}
	parts := make([]Interval, len(shards))
	for i, s := range shards {
		if s.current.From != sum.From {
			return sum, fmt.Errorf("%s has an interval at %v where %s has one at %v",
				s.dir, s.current.From, shards[0].dir, sum.From)
		}
		parts[i], sum.Length = *s.current, max(sum.Length, s.current.Length)
	}
	parallel.For(len(sum.Streams), func(i int) {
		w := NewWindow(parts, i).Summed()
		sum.Streams[i] = Stream{
			Counts: w.counts, Statuses: w.Statuses(), Causes: w.Causes(),
			Latency: w.Latency(), Lag: w.Lag(), Staleness: w.Staleness(),
		}
	})
	return sum, nil
}
