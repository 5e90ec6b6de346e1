package loadgen

import (
	"errors"
	"math"
	"time"

	"github.com/cachedrill/cachedrill/loadgen/internal/random"
)

// never is the instant of a stream that has no more requests.
const never time.Duration = math.MaxInt64

// A cursor walks this shard's part of one stream.
type cursor struct {
	head Request // the next request

	seed     random.RNG
	writes   float64 // their share of the requests
	idsOnly  bool
	arrivals *arrivals // nil at a trace's recorded timing
	pick     picker    // nil with a trace
	replay   *replay
	script   *script // if set, it takes the place of all the above
}

// advance replaces head with the next request. After the last, its instant is never.
func (c *cursor) advance() {
	r := &c.head
	if c.script != nil {
		c.script.next(r)
		return
	}
	r.Write = false
	var rng random.RNG
	var more bool
	if c.arrivals == nil {
		more = c.replay.nextTimed(r)
		rng = c.seed.Child(uint64(c.replay.read))
	} else {
		r.At, rng, more = c.arrivals.next()
		if more && c.replay != nil {
			_, more = c.replay.next(r)
		} else if more {
			r.ID, r.Key = c.pick(rng.Child(1))
		}
	}
	if !more {
		r.At = never
	}
	if c.writes > 0 {
		drawn := rng.Float64()
		r.Write = r.Write || drawn < c.writes
	}
	if c.idsOnly {
		r.Key = ""
	}
}

// skip drops the requests before t. Most are counted without being generated, and the writes among
// those are estimated from the stream's share.
func (c *cursor) skip(t time.Duration) (dropped, writes int64) {
	for ; c.head.At < t; c.advance() {
		dropped++
		if c.head.Write {
			writes++
		}
		if c.arrivals != nil {
			n := c.arrivals.skip(t)
			dropped += n
			writes += int64(math.Round(float64(n) * c.writes))
		}
	}
	return dropped, writes
}

// A schedule merges the streams in order of time.
type schedule []cursor

// newSchedule opens the traces. A stream's seed comes from its name, so that
// adding a stream changes no other.
func newSchedule(p Plan, streams []PreparedStream) (schedule, error) {
	s := make(schedule, len(streams))
	for i, stream := range streams {
		c := &s[i]
		*c = cursor{
			head: Request{Stream: i}, seed: random.RNG(p.Seed).Child(0).Child(random.Hash(stream.Name)),
			writes: float64(stream.Writes), idsOnly: p.IDsOnly, pick: stream.pick,
		}
		if !stream.Recorded() {
			c.arrivals = newArrivals(stream.Rate.ramps(p.span(stream.Stream)), stream.Arrivals == "uniform", c.seed, p.Shard)
		}
		if stream.Keys.Trace != nil {
			replay, err := openReplay(p, stream.Stream)
			if err != nil {
				return nil, errors.Join(stream.WrapError(err), s.close())
			}
			c.replay = replay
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
			r.prefetcher.close()
			if unread := r.err(); unread != nil {
				err = errors.Join(err, r.stream.WrapError(unread))
			}
		}
	}
	return err
}
