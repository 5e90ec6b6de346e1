package proctree

import "time"

// A cpuCounter adds up processor time as processes come and go.
//
// When a parent waits for a child, the kernel adds the child's whole time to the
// parent's reapedCPU. That is the only trace of a child which lived between two
// readings. For a child that was seen alive, it repeats what was already counted,
// so that much is taken off.
type cpuCounter struct {
	used     time.Duration
	breaks   int  // times that some may have been lost
	discards bool // some member has had discardsChildren
	// unreaped is, by parent, the time of ended children that was counted and had not
	// yet reached its reapedCPU. The parent may have been read just before it waited.
	unreaped map[int]time.Duration
}

func (c *cpuCounter) add(before, now map[int]process) {
	counted := map[int]time.Duration{} // by surviving ancestor: the time already counted for processes that ended
	for _, p := range before {
		if survives(p, now) {
			continue
		}
		if !reportsReapedCPU {
			c.breaks++
		}
		if ancestor, ok := survivingAncestor(p, before, now); ok {
			counted[ancestor] += p.cpu + p.reapedCPU
		}
	}

	unreaped := map[int]time.Duration{}
	for pid, p := range now {
		var was process // all the time of a new process is new
		if survives(p, before) {
			was = before[pid]
		}
		reaped := max(0, p.reapedCPU-was.reapedCPU-c.unreaped[pid])
		c.used += max(0, p.cpu-was.cpu) + max(0, reaped-counted[pid])
		unreaped[pid] = max(0, counted[pid]-reaped)
		c.discards = c.discards || p.discardsChildren
	}
	c.unreaped = unreaped
}

// survives reports whether the same process is in another reading.
func survives(p process, other map[int]process) bool {
	same, ok := other[p.pid]
	return ok && same.started == p.started
}

func survivingAncestor(p process, before, now map[int]process) (pid int, ok bool) {
	for range before { // a bound, since reused pids could make a cycle
		p, ok = before[p.parent]
		if !ok {
			break
		}
		if survives(p, now) {
			return p.pid, true
		}
	}
	return 0, false
}
