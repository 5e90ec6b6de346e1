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

// histograms are the empty ones, kept for reuse.
type histograms []*hdrhistogram.Histogram

func (s *samples) add(spare *histograms, d time.Duration) {
	if s.live == nil && len(s.list) < fewSamples {
		s.list = append(s.list, d)
		return
	}
	s.addMany(spare, d, 1)
}

func (s *samples) addMany(spare *histograms, d time.Duration, n int64) {
	if n <= 0 {
		return
	}
	if s.live == nil {
		s.grow(spare)
	}
	// It fails only on a value out of range.
	_ = s.live.RecordValues(int64(min(max(d, 0), record.Longest)), n)
}

func (s *samples) grow(spare *histograms) {
	if last := len(*spare) - 1; last >= 0 {
		s.live, *spare = (*spare)[last], (*spare)[:last]
	} else {
		s.live = record.NewLive()
	}
	for _, d := range s.list {
		s.addMany(spare, d, 1)
	}
	s.list = nil
}

func (s *samples) freeze(spare *histograms) record.Histogram {
	if s.live == nil && len(s.list) == 0 {
		return record.Histogram{}
	}
	if s.live == nil {
		s.grow(spare)
	}
	frozen := record.Freeze(s.live)
	s.live.Reset()
	*spare, s.live = append(*spare, s.live), nil
	return frozen
}
