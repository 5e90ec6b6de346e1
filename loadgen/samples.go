package loadgen

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/cachedrill/cachedrill/record"
)

// fewSamples is how many durations are kept as a list, at a sixth of the size
// of a live histogram.
const fewSamples = 4096

// samples collects durations. It starts as a list, because a long timeout with
// short intervals keeps hundreds of them open at once.
type samples struct {
	list []time.Duration
	live *hdrhistogram.Histogram
}

// spares are empty histograms and lists, kept for reuse.
type spares struct {
	live  []*hdrhistogram.Histogram
	lists [][]time.Duration
}

// pop gives the zero value if there is none.
func pop[T any](stack *[]T) (top T) {
	if last := len(*stack) - 1; last >= 0 {
		top, *stack = (*stack)[last], (*stack)[:last]
	}
	return top
}

func (s *samples) add(spare *spares, d time.Duration) {
	if s.live != nil || len(s.list) == fewSamples {
		s.addMany(spare, d, 1)
		return
	}
	if s.list == nil {
		s.list = pop(&spare.lists)
	}
	s.list = append(s.list, d)
}

func (s *samples) addMany(spare *spares, d time.Duration, n int64) {
	if n <= 0 {
		return
	}
	if s.live == nil {
		s.grow(spare)
	}
	// It fails only on a value out of range.
	_ = s.live.RecordValues(int64(min(max(d, 0), record.Longest)), n)
}

func (s *samples) grow(spare *spares) {
	if s.live = pop(&spare.live); s.live == nil {
		s.live = record.NewLive()
	}
	for _, d := range s.list {
		s.addMany(spare, d, 1)
	}
	if s.list != nil {
		spare.lists, s.list = append(spare.lists, s.list[:0]), nil
	}
}

// clone gives a copy that may be frozen while s goes on.
func (s *samples) clone(spare *spares) (twin samples) {
	if s.live != nil {
		twin.grow(spare)
		twin.live.Merge(s.live)
	}
	for _, d := range s.list {
		twin.addMany(spare, d, 1)
	}
	return twin
}

func (s *samples) freeze(spare *spares) record.Histogram {
	if s.live == nil && len(s.list) == 0 {
		return record.Histogram{}
	}
	if s.live == nil {
		s.grow(spare)
	}
	frozen := record.Freeze(s.live)
	s.live.Reset()
	spare.live, s.live = append(spare.live, s.live), nil
	return frozen
}
