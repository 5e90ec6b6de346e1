package proctree

import (
	"maps"
	"time"
)

// walkPauseFactor times the duration of a walk of the page tables must pass before
// the next, which holds their cost to 2% of a core.
const walkPauseFactor = 50

// A memoryGauge adds up resident memory with each shared page counted once.
//
// Forked workers share most of their parent's pages, so their resident sizes
// cannot be added. Their proportional sizes (PSS) can, but to give one the kernel
// walks the process's page tables, at some 10 ms a gigabyte. Between walks, the
// sum moves with the resident sizes.
type memoryGauge struct {
	walked   map[int]process // the members at the last walk
	shared   int64           // the sum of their resident sizes, less that of their PSS
	nextWalk time.Time
}

func (g *memoryGauge) read(members map[int]process) (bytes int64, known bool) {
	var resident int64
	for _, p := range members {
		resident += p.resident
	}
	if len(members) <= 1 {
		return resident, true
	}
	sameMembers := maps.EqualFunc(members, g.walked, func(a, b process) bool { return a.started == b.started })
	if sameMembers && time.Now().Before(g.nextWalk) && resident > g.shared {
		return resident - g.shared, true
	}

	began := time.Now()
	var proportional int64
	for pid := range members {
		size, ok := proportionalSize(pid)
		if !ok {
			return 0, false
		}
		proportional += size
	}
	g.walked, g.shared = members, resident-proportional
	g.nextWalk = time.Now().Add(walkPauseFactor * time.Since(began))
	return proportional, true
}
