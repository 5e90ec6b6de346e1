package keystats

import (
	"math/bits"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const (
	stepBits = 6 // so the middle of a bucket is within 1/128 of all that it holds
	steps    = 1 << stepBits
	octaves  = 40
)

// A spread is a histogram of numbers from 0. It takes memory only for the doublings that it has seen,
// where an HdrHistogram takes it for all, which would be too much for hundreds of patterns.
type spread struct {
	count, min, max int64
	buckets         [octaves]*[steps]int64
}

func (s *spread) add(value int64) { s.addMany(value, 1) }

func (s *spread) addMany(value, n int64) {
	value = max(value, 0)
	if s.count == 0 || value < s.min {
		s.min = value
	}
	s.count, s.max = s.count+n, max(s.max, value)

	value = min(value, steps<<(octaves-1)-1)
	octave := max(bits.Len64(uint64(value))-stepBits, 0)
	if s.buckets[octave] == nil {
		s.buckets[octave] = new([steps]int64)
	}
	s.buckets[octave][value>>max(octave-1, 0)%steps] += n
}

// all yields the middle and count of each bucket that is not empty, the lowest first.
func (s *spread) all(yield func(value, count int64) bool) {
	for octave, counts := range s.buckets {
		if counts == nil {
			continue
		}
		for step, count := range counts {
			middle := int64(step)
			if octave > 0 {
				width := int64(1) << (octave - 1)
				middle = int64(steps+step)*width + width/2
			}
			if count > 0 && !yield(min(max(middle, s.min), s.max), count) {
				return
			}
		}
	}
}

func (s *spread) merge(other *spread) {
	if other.count == 0 {
		return
	}
	for value, count := range other.all {
		s.addMany(value, count)
	}
	s.min, s.max = min(s.min, other.min), max(s.max, other.max)
}

func (s *spread) percentile(p int64) int64 {
	rank := (s.count*p + 99) / 100
	for value, count := range s.all {
		rank -= count
		if rank <= 0 {
			return value
		}
	}
	return 0
}

func (s *spread) summary() record.Spread {
	return record.Spread{
		Count: s.count, Min: s.min, Max: s.max,
		P10: s.percentile(10), P50: s.percentile(50), P90: s.percentile(90),
	}
}

// histogram converts a spread of durations that were counted in some unit.
func (s *spread) histogram(unit time.Duration) record.Histogram {
	if s.count == 0 {
		return record.Histogram{}
	}
	samples := map[time.Duration]int64{}
	for value, count := range s.all {
		samples[time.Duration(value)*unit] += count
	}
	return record.HistogramOf(samples)
}
