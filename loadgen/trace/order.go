package trace

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

const (
	// window is how many requests are held back to be put in order. Servers log
	// a request when it ends, with the time at which it began.
	window = 100_000
	// maxPerSecond bounds memory, since a second is held whole.
	maxPerSecond = 2_000_000
)

var (
	errDisorder = errors.New("too far out of order; sort the file by time")
	errCrowded  = errors.New("more than 2 million requests are stamped with one second; check the time column and time_unit")
)

// A second holds the requests stamped within one second.
type second struct {
	start   time.Duration
	entries []Entry
	late    int // of entries: they belong to a second already given out
}

// order sorts requests by time, and spreads whole-second stamps over their
// second so that a replay is not a burst at each tick.
type order struct {
	waiting   []*second // oldest first
	current   *second   // being given out; nil at first
	given     int       // of current
	spare     []Entry
	held      int
	origin    time.Duration
	fractions bool // some stamp is finer than a second
	late      int64
}

// wantsMore is true until the window is full and its oldest second is over.
func (o *order) wantsMore() bool { return o.held < window || len(o.waiting) < 2 }

func (o *order) betweenSeconds() bool { return o.current == nil || o.given == len(o.current.entries) }

func (o *order) push(e Entry) error {
	start := e.At.Truncate(time.Second)
	o.fractions = o.fractions || start != e.At
	var s *second
	if o.current == nil || start > o.current.start {
		s = o.secondAt(start)
	} else {
		// A straggler joins the next second, but stragglers may no more than
		// double it: a file in the wrong order must not become a burst.
		if len(o.waiting) == 0 || 2*o.waiting[0].late >= len(o.waiting[0].entries) {
			return errDisorder
		}
		s = o.waiting[0]
		e.At += s.start - start
		s.late++
		o.late++
	}
	if len(s.entries) == maxPerSecond {
		return errCrowded
	}
	s.entries = append(s.entries, e)
	o.held++
	return nil
}

func (o *order) secondAt(start time.Duration) *second {
	if n := len(o.waiting); n > 0 && o.waiting[n-1].start == start {
		return o.waiting[n-1]
	}
	i, found := slices.BinarySearchFunc(o.waiting, start, func(s *second, t time.Duration) int { return cmp.Compare(s.start, t) })
	if !found {
		o.waiting = slices.Insert(o.waiting, i, &second{start: start, entries: o.spare})
		o.spare = nil
	}
	return o.waiting[i]
}

// pop returns the earliest request held. There must be one.
func (o *order) pop() Entry {
	if o.betweenSeconds() {
		o.nextSecond()
	}
	e := o.current.entries[o.given]
	e.At -= o.origin
	o.given++
	o.held--
	return e
}

func (o *order) nextSecond() {
	s := o.waiting[0]
	o.waiting[0], o.waiting = nil, o.waiting[1:]
	if o.fractions {
		slices.SortStableFunc(s.entries, func(a, b Entry) int { return cmp.Compare(a.At, b.At) })
	} else {
		for i := range s.entries {
			s.entries[i].At += time.Second * time.Duration(i) / time.Duration(len(s.entries))
		}
	}
	switch {
	case o.current == nil:
		o.origin = s.entries[0].At
	case cap(o.current.entries) <= 2*len(o.current.entries): // or one busy second's array would be kept for good
		o.spare = o.current.entries[:0]
	}
	o.current, o.given = s, 0
}
