// Package counter holds the reference service's metrics.
package counter

import (
	"sync"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/record"
)

// A Set has a counter for each metric that has been asked for. The others are absent and not zero, so a
// report can tell a layer that is off from one that is idle. The zero value is empty.
type Set struct {
	counters sync.Map // from record.Metric to *padded
}

// padded gives each counter a cache line, so that cores do not contend for neighbouring ones.
type padded struct {
	atomic.Int64
	_ [56]byte
}

// Of returns a metric's counter, which Read reports from then on. Call it once, not for each request.
func (s *Set) Of(m record.Metric) *atomic.Int64 {
	counter, _ := s.counters.LoadOrStore(m, new(padded))
	return &counter.(*padded).Int64
}

// Read returns the current counts.
func (s *Set) Read() map[record.Metric]int64 {
	counts := map[record.Metric]int64{}
	for m, counter := range s.counters.Range {
		counts[m.(record.Metric)] = counter.(*padded).Load()
	}
	return counts
}
