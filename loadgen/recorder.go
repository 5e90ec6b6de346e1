package loadgen

import (
	"math/bits"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const (
	// collectEvery is how often the recorder empties the event queue. It is short so that,
	// on one core, doing so holds up the pacer only briefly.
	collectEvery = 5 * time.Millisecond
	// progressEvery is how often the intervals that are still open are shown.
	progressEvery = 250 * time.Millisecond
)

// A recorder turns offers and events into intervals. One goroutine runs it, apart from the driver's.
//
// It keeps no record of a single request and no timer for one, so its memory does not grow with the rate. It keeps a
// tally for each stream of each open interval, and finds timeouts by subtraction: what was offered and has no outcome
// when the interval closes has timed out.
//
// Invariants:
//
//   - A request's outcome, latency and lag belong to the interval of its scheduled instant. Completions, retries,
//     resends and pool waits belong to the interval in which they happen.
//   - A result that comes after the timeout is no outcome, even if its interval is still open.
//   - Intervals close in order and never change afterwards. One closes when it is past, the pacer has offered or
//     skipped all of it, and each of its requests has ended or is past its timeout.
//   - The clock is read before the queue is emptied. So if the recorder itself runs late, it cannot time out a
//     request whose result is waiting in the queue.
//   - In each stream of a closed interval, the outcomes add up to what was offered.
type recorder struct {
	plan      Plan
	previews  bool          // whether anyone wants provisional figures
	isUnread  bool          // nobody wants the closed intervals' figures, which are dear to freeze
	slotShift int           // a slot of an interval lasts 1<<slotShift nanoseconds
	from      time.Duration // of the first interval not yet closed
	open      [][]tally     // by interval from there, then by stream
	free      freeList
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
func (r *recorder) run(queue *eventQueue, clock func() time.Duration, stopped func() bool, out chan<- update) bool {
	ticker := time.NewTicker(collectEvery)
	defer ticker.Stop()
	// The recorder holds every event before completeUntil, and none after collectedAt.
	var completeUntil, collectedAt, nextPreview time.Duration
	for r.from < r.plan.Duration {
		<-ticker.C
		before := clock()
		pacedUntil := queue.collect()
		after := clock()
		// What was just collected may be failures that the stopping caused.
		if stopped() {
			r.closeEarly(completeUntil, collectedAt, out)
			return false
		}
		queue.deliver(r)
		completeUntil, collectedAt = before, after
		for r.from < r.plan.Duration && r.canClose(completeUntil, pacedUntil) {
			out <- update{closed: r.close(completeUntil)}
		}
		// A reader that is behind would only be shown stale figures.
		if r.previews && completeUntil >= nextPreview && len(out) == 0 {
			nextPreview = completeUntil + progressEvery
			if open := r.preview(completeUntil); len(open) > 0 {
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

// tallyOfActivity is the tally of the interval in which something happened. The last interval takes what happens to
// the requests that are still out at the end.
func (r *recorder) tallyOfActivity(now time.Duration, stream int32) *tally {
	t, _ := r.tally(min(max(now, r.from), r.plan.Duration-1), int(stream))
	return t
}

func (r *recorder) addOffer(o *offer) {
	if o.at < 0 {
		return // settling
	}
	if o.retry {
		r.tallyOfActivity(o.now, o.stream).retries++
		return
	}
	t, slot := r.tally(o.at, int(o.stream))
	t.offered++
	t.inFlight[slot]++
	if o.write {
		t.writes++
	}
	t.lag.add(&r.free, o.now-o.at)
}

func (r *recorder) addEvent(e *event) {
	if e.at < 0 {
		return // settling
	}
	switch e.kind {
	case resent:
		r.tallyOfActivity(e.now, e.stream).resent++
	case retryRefused:
		r.tallyOfActivity(e.now, e.stream).retriesRefused++
	case waited:
		r.tallyOfActivity(e.now, e.stream).poolWaits++
	case ended, superseded:
		r.addResult(e)
	}
}

func (r *recorder) addResult(e *event) {
	unsent := e.result.Outcome == Unsent
	answered := e.result.Cause == 0 && !unsent
	if t, _ := r.tally(max(e.now, r.from), int(e.stream)); t != nil && answered {
		t.completed++
	}
	t, slot := r.tally(e.at, int(e.stream))
	if t == nil || e.kind == superseded {
		return
	}
	t.inFlight[slot]--
	if latency := e.now - e.at; latency <= r.plan.Timeout || unsent {
		t.end(&r.free, e.result, latency)
	}
}

func (r *recorder) addSkipped(s skipped) {
	t, _ := r.tally(s.at, s.stream)
	t.offered += s.requests
	t.writes += s.writes
	t.outcomes[Unsent] += s.requests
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

// canClose reports whether nothing more can change the first open interval.
func (r *recorder) canClose(now, pacedUntil time.Duration) bool {
	end := r.from + r.length(r.from)
	if now < end || pacedUntil < end {
		return false
	}
	for stream := range r.plan.Streams {
		if t, _ := r.tally(r.from, stream); r.unfinished(t, r.from, now) > 0 {
			return false
		}
	}
	return true
}

// A tallyReader gives a tally's figures. It is tally.freeze or tally.provisional.
type tallyReader func(t *tally, free *freeList, timeout time.Duration, unfinished int64) record.Stream

// interval gives the figures of the open interval that starts at from, as they stand at now.
func (r *recorder) interval(from, now time.Duration, read tallyReader) record.Interval {
	interval := record.Interval{From: from, Length: r.length(from)}
	for stream := range r.plan.Streams {
		t, _ := r.tally(from, stream)
		interval.Streams = append(interval.Streams, read(t, &r.free, r.plan.Timeout, r.unfinished(t, from, now)))
	}
	return interval
}

// close removes the first open interval, and returns its figures as they stand at now.
func (r *recorder) close(now time.Duration) record.Interval {
	read := (*tally).freeze
	if r.isUnread {
		read = func(*tally, *freeList, time.Duration, int64) record.Stream { return record.Stream{} }
	}
	interval := r.interval(r.from, now, read)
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
		open = append(open, r.interval(from, now, (*tally).provisional))
	}
	return open
}
