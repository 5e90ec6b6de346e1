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

// A freeList keeps empty histograms and lists for reuse.
type freeList struct {
	live  []*hdrhistogram.Histogram
	lists [][]time.Duration
}

// pop takes the last item of a stack, or gives the zero value if it is empty.
func pop[T any](stack *[]T) (top T) {
	if last := len(*stack) - 1; last >= 0 {
		top, *stack = (*stack)[last], (*stack)[:last]
	}
	return top
}

func (s *samples) add(free *freeList, d time.Duration) {
	if s.live != nil || len(s.list) == fewSamples {
		s.addMany(free, d, 1)
		return
	}
	if s.list == nil {
		s.list = pop(&free.lists)
	}
	s.list = append(s.list, d)
}

func (s *samples) addMany(free *freeList, d time.Duration, n int64) {
	if n <= 0 {
		return
	}
	if s.live == nil {
		s.toHistogram(free)
	}
	// It fails only on a value out of range.
	_ = s.live.RecordValues(int64(min(max(d, 0), record.Longest)), n)
}

// toHistogram moves the list into a histogram.
func (s *samples) toHistogram(free *freeList) {
	s.live = pop(&free.live)
	if s.live == nil {
		s.live = record.NewLive()
	}
	for _, d := range s.list {
		s.addMany(free, d, 1)
	}
	if s.list != nil {
		free.lists, s.list = append(free.lists, s.list[:0]), nil
	}
}

// clone gives a copy that may be frozen while s goes on.
func (s *samples) clone(free *freeList) (copied samples) {
	if s.live != nil {
		copied.toHistogram(free)
		copied.live.Merge(s.live)
	}
	for _, d := range s.list {
		copied.addMany(free, d, 1)
	}
	return copied
}

// freeze gives the final histogram, and returns the storage to the free list.
func (s *samples) freeze(free *freeList) record.Histogram {
	if s.live == nil && len(s.list) == 0 {
		return record.Histogram{}
	}
	if s.live == nil {
		s.toHistogram(free)
	}
	frozen := record.Freeze(s.live)
	s.live.Reset()
	free.live, s.live = append(free.live, s.live), nil
	return frozen
}
