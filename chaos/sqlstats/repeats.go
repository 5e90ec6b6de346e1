package sqlstats

import "time"

const (
	hottestWindow = 100 * time.Millisecond
	// maxRemembered is the most different reads that are remembered from one second. Further ones count as distinct.
	maxRemembered = 1 << 17
)

// repeats tells a stampede on one key from misses on many. It counts identical reads
// as the reference service counts reads of one key, so that one diagnosis fits both.
type repeats struct {
	distinct int64 // reads that were not made in the second before
	hottest  int64 // window by window, the runs of the most frequent read, if any repeats

	thisSecond, lastSecond map[uint64]recentReads
	second, window         time.Duration // when the current ones began
	mostInWindow           int64         // already added to hottest
}

type recentReads struct {
	last     time.Duration
	inWindow int64
}

func newRepeats() repeats {
	return repeats{thisSecond: map[uint64]recentReads{}, lastSecond: map[uint64]recentReads{}}
}

func (r *repeats) observe(identity uint64, now time.Duration) {
	if second := now.Truncate(time.Second); second != r.second {
		r.second, r.thisSecond, r.lastSecond = second, r.lastSecond, r.thisSecond
		clear(r.thisSecond)
	}
	if window := now.Truncate(hottestWindow); window != r.window {
		r.window, r.mostInWindow = window, 0
	}

	reads, seenThisSecond := r.thisSecond[identity]
	seen := seenThisSecond
	if !seen {
		reads, seen = r.lastSecond[identity]
	}
	if !seen || now-reads.last > time.Second {
		r.distinct++
	}
	if reads.last < r.window {
		reads.inWindow = 0
	}
	reads = recentReads{last: now, inWindow: reads.inWindow + 1}
	if seenThisSecond || len(r.thisSecond) < maxRemembered {
		r.thisSecond[identity] = reads
	}
	if reads.inWindow > max(r.mostInWindow, 1) {
		r.hottest += reads.inWindow - r.mostInWindow
		r.mostInWindow = reads.inWindow
	}
}
