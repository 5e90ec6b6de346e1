// Package repeats tells a stampede on one key from misses on many, by counting how a database's reads repeat.
// The reference service and the wire both count with it, so that one diagnosis fits both.
package repeats

import "time"

const hottestWindow = 100 * time.Millisecond

// A Counter remembers the last two seconds of reads. It is not safe for concurrent use.
type Counter struct {
	limit                  int
	thisSecond, lastSecond map[uint64]recentReads
	second, window         time.Duration // when the current ones began
	mostInWindow           int64         // already returned as hottest
}

type recentReads struct {
	last     time.Duration
	inWindow int64
}

// NewCounter returns a Counter that keeps up to limit different reads of a second. Further ones count as distinct.
func NewCounter(limit int) *Counter {
	return &Counter{limit: limit, thisSecond: map[uint64]recentReads{}, lastSecond: map[uint64]recentReads{}}
}

// Observe takes a read, at a time that never falls, and returns what it adds to db_distinct and db_hottest.
// The first counts the reads that were not made in the second before. The second adds up, window by window,
// the copies of the most frequent read, if any repeats.
func (c *Counter) Observe(identity uint64, now time.Duration) (distinct, hottest int64) {
	if second := now.Truncate(time.Second); second != c.second {
		c.second, c.thisSecond, c.lastSecond = second, c.lastSecond, c.thisSecond
		clear(c.thisSecond)
	}
	if window := now.Truncate(hottestWindow); window != c.window {
		c.window, c.mostInWindow = window, 0
	}

	reads, seenThisSecond := c.thisSecond[identity]
	seen := seenThisSecond
	if !seen {
		reads, seen = c.lastSecond[identity]
	}
	if !seen || now-reads.last > time.Second {
		distinct = 1
	}
	if reads.last < c.window {
		reads.inWindow = 0
	}
	reads = recentReads{last: now, inWindow: reads.inWindow + 1}
	if seenThisSecond || len(c.thisSecond) < c.limit {
		c.thisSecond[identity] = reads
	}
	if reads.inWindow > max(c.mostInWindow, 1) {
		hottest = reads.inWindow - c.mostInWindow
		c.mostInWindow = reads.inWindow
	}
	return distinct, hottest
}
