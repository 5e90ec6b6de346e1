package loadgen

import (
	"math/bits"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const (
	// bookkeeping is how often the recorder empties the inbox. It is short so that,
	// on one core, doing so holds up the pacer only briefly.
	bookkeeping = 5 * time.Millisecond
	// progressEvery is how often the intervals that are still open are shown.
	progressEvery = 250 * time.Millisecond
)

// A recorder turns events into intervals. No request has a timer: whatever is
// unaccounted for once its whole interval is past the timeout has timed out.
// One goroutine uses it.
type recorder struct {
	plan      Plan
	previews  bool          // whether anyone wants provisional figures
	slotShift int           // a slot of an interval lasts 1<<slotShift nanoseconds
	from      time.Duration // of the first interval not yet closed
	open      [][]tally     // by interval from there, then by stream
	spare     spares
}

// An update is an interval that has closed, or else a preview of those that have not.
type update struct {
	closed record.Interval
	open   []record.Interval
}

func newRecorder(p Plan) *recorder {
	return &recorder{plan: p, slotShift: max(0, bits.Len64(uint64(p.Interval))-slotBits)}
}

// run closes intervals until the last, and reports whether it got there. If the
// run is stopped first, it closes those that are open with what it knew just before.
func (r *recorder) run(in *inbox, clock func() time.Duration, stopped func() bool, out chan<- update) bool {
	ticker := time.NewTicker(bookkeeping)
	defer ticker.Stop()
	// The recorder holds every event before knownUntil, and none after heardUntil.
	var knownUntil, heardUntil, nextPreview time.Duration
	for r.from < r.plan.Duration {
		<-ticker.C
		before := clock()
		paced := in.collect()
		after := clock()
		// What was just collected may be failures that the stopping caused.
		if stopped() {
			r.closeEarly(knownUntil, heardUntil, out)
			return false
		}
		in.deliver(r)
		knownUntil, heardUntil = before, after
		for r.from < r.plan.Duration && r.ripe(knownUntil, paced) {
			out <- update{closed: r.close(knownUntil)}
		}
		// A reader that is behind would only be shown stale figures.
		if r.previews && knownUntil >= nextPreview && len(out) == 0 {
			nextPreview = knownUntil + progressEvery
			if open := r.preview(knownUntil); len(open) > 0 {
				out <- update{open: open}
			}
		}
	}
	return true
}

// tally finds the stream's tally of the interval that holds t, if that is open,
// and the slot of t in it.
func (r *recorder) tally(t time.Duration, stream int) (_ *tally, slot int) {
	if t < r.from || t >= r.plan.Duration {
		return nil, 0
	}
	i, offset := 0, t-r.from
	if offset >= r.plan.Interval {
		i, offset = int(offset/r.plan.Interval), offset%r.plan.Interval
	}
	for i >= len(r.open) {
		r.open = append(r.open, make([]tally, len(r.plan.Streams)))
	}
	return &r.open[i][stream], int(offset >> r.slotShift)
}

func (r *recorder) add(e *event) {
	if e.at < 0 {
		return // settling
	}
	switch e.kind {
	case offered:
		t, slot := r.tally(e.at, int(e.stream))
		t.offered++
		t.inFlight[slot]++
		if e.write {
			t.writes++
		}
		t.lag.add(&r.spare, e.now-e.at)
	case retried, resent, waited:
		r.addIncident(e)
	case ended, superseded:
		r.addEnd(e)
	}
}

// addIncident counts something in the interval where it happened. The last
// interval takes those of the requests still out at the end.
func (r *recorder) addIncident(e *event) {
	t, _ := r.tally(min(max(e.now, r.from), r.plan.Duration-1), int(e.stream))
	switch {
	case t == nil:
	case e.kind == retried:
		t.retries++
	case e.kind == resent:
		t.resent++
	default:
		t.poolWaits++
	}
}

func (r *recorder) addEnd(e *event) {
	unsent := e.result.Outcome == Unsent
	if t, _ := r.tally(max(e.now, r.from), int(e.stream)); t != nil && e.result.Cause == 0 && !unsent {
		t.completed++
	}
	t, slot := r.tally(e.at, int(e.stream))
	if t == nil || e.kind == superseded {
		return
	}
	t.inFlight[slot]--
	if latency := e.now - e.at; latency <= r.plan.Timeout || unsent {
		t.end(&r.spare, e.result, latency)
	}
}

func (r *recorder) addGap(g gap) {
	t, _ := r.tally(g.at, g.stream)
	t.offered += g.requests
	t.writes += g.writes
	t.outcomes[Unsent] += g.requests
}

// length is that of the interval which starts at from.
func (r *recorder) length(from time.Duration) time.Duration {
	return min(r.plan.Interval, r.plan.Duration-from)
}

// unfinished counts a stream's requests of one interval that are in flight and
// not yet past their timeout. In the one slot that is partly past it, all are.
func (r *recorder) unfinished(t *tally, from, now time.Duration) int64 {
	overdue := now - r.plan.Timeout - from // how much of the interval is past the timeout
	if overdue > r.length(from) {
		return 0
	}
	return t.inFlightFrom(int(max(overdue, 0) >> r.slotShift))
}

// ripe reports whether nothing more can change the first open interval.
func (r *recorder) ripe(now, paced time.Duration) bool {
	end := r.from + r.length(r.from)
	if now < end || paced < end {
		return false
	}
	for stream := range r.plan.Streams {
		if t, _ := r.tally(r.from, stream); r.unfinished(t, r.from, now) > 0 {
			return false
		}
	}
	return true
}

// close gives up the first open interval, as it stands at now.
func (r *recorder) close(now time.Duration) record.Interval {
	interval := record.Interval{From: r.from, Length: r.length(r.from)}
	for stream := range r.plan.Streams {
		t, _ := r.tally(r.from, stream)
		interval.Streams = append(interval.Streams, t.freeze(&r.spare, r.plan.Timeout, r.unfinished(t, r.from, now)))
	}
	r.open[0] = nil
	r.open, r.from = r.open[1:], r.from+interval.Length
	return interval
}

// closeEarly closes every interval that has begun, and cuts the last short at end.
func (r *recorder) closeEarly(now, end time.Duration, out chan<- update) {
	for r.from < min(end, r.plan.Duration) {
		interval := r.close(now)
		interval.Length = min(interval.Length, end-interval.From)
		out <- update{closed: interval}
	}
}

// preview gives provisional figures for the intervals that are past but still open.
func (r *recorder) preview(now time.Duration) (open []record.Interval) {
	for from := r.from; from < r.plan.Duration && from+r.length(from) <= now; from += r.plan.Interval {
		interval := record.Interval{From: from, Length: r.length(from)}
		for stream := range r.plan.Streams {
			t, _ := r.tally(from, stream)
			interval.Streams = append(interval.Streams, t.provisional(&r.spare, r.plan.Timeout, r.unfinished(t, from, now)))
		}
		open = append(open, interval)
	}
	return open
}
