package trace

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

const (
	// reorderWindow is how many requests are held back to be put in order. Servers log
	// a request when it ends, with the time at which it began.
	reorderWindow = 100_000
	// maxPerSecond bounds memory, since a second is held whole.
	maxPerSecond = 2_000_000
)

var (
	errOutOfOrder = errors.New("too far out of order; sort the file by time")
	errFullSecond = errors.New("more than 2 million requests are stamped with one second; " +
		"check the time column and time_unit")
)

// A bucket holds the requests stamped within one second.
type bucket struct {
	start   time.Duration
	entries []Entry
	late    int // how many of the entries belong to an earlier second
}

// A reorderBuffer sorts requests by time, in bounded memory.
//
// Requests are pushed into one bucket for each second. The oldest bucket is sorted
// and popped once wantsMore is false, or the file has ended. If every stamp so far
// is a whole second, the bucket's requests are spread evenly over that second, so
// that a replay is not a burst at each tick.
//
// Popped times never decrease. So a request for a second that has already begun
// to be popped is moved to the next bucket, and counted as late.
type reorderBuffer struct {
	waiting   []*bucket     // oldest first
	current   *bucket       // being popped; nil at first
	popped    int           // from current
	spare     []Entry       // the array of a finished bucket, to be reused
	held      int           // pushed and not yet popped
	origin    time.Duration // the time of the first request, which becomes 0
	subSecond bool          // some stamp is finer than a second
	late      int64
}

// wantsMore is true until the window is full and its oldest second is over.
func (b *reorderBuffer) wantsMore() bool { return b.held < reorderWindow || len(b.waiting) < 2 }

func (b *reorderBuffer) betweenSeconds() bool {
	return b.current == nil || b.popped == len(b.current.entries)
}

func (b *reorderBuffer) push(e Entry) error {
	start := e.At.Truncate(time.Second)
	b.subSecond = b.subSecond || start != e.At
	var s *bucket
	if b.current == nil || start > b.current.start {
		s = b.bucketAt(start)
	} else {
		// A late request joins the next second, but such requests may at most
		// double it: a file in the wrong order must not become a burst.
		if len(b.waiting) == 0 || 2*b.waiting[0].late >= len(b.waiting[0].entries) {
			return errOutOfOrder
		}
		s = b.waiting[0]
		e.At += s.start - start
		s.late++
		b.late++
	}
	if len(s.entries) == maxPerSecond {
		return errFullSecond
	}
	s.entries = append(s.entries, e)
	b.held++
	return nil
}

func (b *reorderBuffer) bucketAt(start time.Duration) *bucket {
	if n := len(b.waiting); n > 0 && b.waiting[n-1].start == start {
		return b.waiting[n-1]
	}
	byStart := func(s *bucket, t time.Duration) int { return cmp.Compare(s.start, t) }
	i, found := slices.BinarySearchFunc(b.waiting, start, byStart)
	if !found {
		b.waiting = slices.Insert(b.waiting, i, &bucket{start: start, entries: b.spare})
		b.spare = nil
	}
	return b.waiting[i]
}

// pop returns the earliest request held. There must be one.
func (b *reorderBuffer) pop() Entry {
	if b.betweenSeconds() {
		b.nextSecond()
	}
	e := b.current.entries[b.popped]
	e.At -= b.origin
	b.popped++
	b.held--
	return e
}

// nextSecond makes the oldest waiting bucket the current one.
func (b *reorderBuffer) nextSecond() {
	s := b.waiting[0]
	b.waiting[0], b.waiting = nil, b.waiting[1:]
	if b.subSecond {
		slices.SortStableFunc(s.entries, func(x, y Entry) int { return cmp.Compare(x.At, y.At) })
	} else {
		for i := range s.entries {
			s.entries[i].At += time.Second * time.Duration(i) / time.Duration(len(s.entries))
		}
	}
	switch {
	case b.current == nil:
		b.origin = s.entries[0].At
	case cap(b.current.entries) <= 2*len(b.current.entries): // or one busy second's array would be kept for good
		b.spare = b.current.entries[:0]
	}
	b.current, b.popped = s, 0
}
