package loadgen

import (
	"errors"
	"math"
	"time"
)

// never is the instant of a stream that has no more requests.
const never time.Duration = math.MaxInt64

// A cursor walks this shard's part of one stream.
type cursor struct {
	head Request // the next request

	seed     dice
	writes   float64
	idsOnly  bool
	arrivals *arrivals // nil at a trace's recorded timing
	pick     picker    // nil with a trace
	replay   *replay
}

func (c *cursor) advance() {
	r := &c.head
	d, more := c.seed, true
	if c.arrivals != nil {
		r.At, d, more = c.arrivals.next()
	}
	r.Write = false
	switch {
	case !more:
	case c.replay == nil:
		r.ID, r.Key = c.pick(d.child(1))
	case c.arrivals == nil:
		more = c.replay.recorded(r)
		d = d.child(uint64(c.replay.read))
	default:
		_, more = c.replay.next(r)
	}
	if !more {
		r.At = never
	}
	if c.writes > 0 && d.share() < c.writes {
		r.Write = true
	}
	if c.idsOnly {
		r.Key = ""
	}
}

// skip drops the requests before t. Of those it never makes, the number of
// writes is the stream's share.
func (c *cursor) skip(t time.Duration) (dropped, writes int64) {
	for ; c.head.At < t; c.advance() {
		if dropped++; c.head.Write {
			writes++
		}
		if c.arrivals != nil {
			n := c.arrivals.skip(t)
			dropped, writes = dropped+n, writes+int64(math.Round(float64(n)*c.writes))
		}
	}
	return dropped, writes
}

// A schedule merges the streams in order of time.
type schedule []cursor

// newSchedule opens the traces. A stream's seed comes from its name, so that
// adding a stream changes no other.
func newSchedule(p Plan, pickers []picker) (schedule, error) {
	s := make(schedule, len(p.Streams))
	for i, stream := range p.Streams {
		c := &s[i]
		*c = cursor{
			head: Request{Stream: i}, seed: dice(p.Seed).child(0).child(hashText(stream.Name)),
			writes: float64(stream.Writes), idsOnly: p.IDsOnly, pick: pickers[i],
		}
		if !stream.Recorded() {
			c.arrivals = newArrivals(stream.Rate.ramps(p.span(stream)), stream.Arrivals == "uniform", c.seed, p.Shard)
		}
		if stream.Keys.Trace != nil {
			var err error
			if c.replay, err = openReplay(p, stream); err != nil {
				return nil, errors.Join(stream.failed(err), s.close())
			}
		}
		c.advance()
	}
	return s, nil
}

// earliest is the stream whose request comes next.
func (s schedule) earliest() *cursor {
	first := &s[0]
	for i := 1; i < len(s); i++ {
		if s[i].head.At < first.head.At {
			first = &s[i]
		}
	}
	return first
}

// close closes the traces, and reports one that could not be read through.
func (s schedule) close() (err error) {
	for i := range s {
		if r := s[i].replay; r != nil {
			r.feed.close()
			if unread := r.err(); unread != nil {
				err = errors.Join(err, r.stream.failed(unread))
			}
		}
	}
	return err
}
