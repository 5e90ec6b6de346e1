package loadgen

import (
	"context"
	"maps"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// bookkeeping is how often the recorder empties the inbox. It is short so that,
// on one core, doing so holds up the pacer only briefly.
const bookkeeping = 5 * time.Millisecond

// A recorder turns events into intervals. No request has a timer: whatever is
// unaccounted for once its whole interval is past the timeout has timed out.
// One goroutine uses it.
type recorder struct {
	plan  Plan
	from  time.Duration // of the first interval not yet closed
	open  [][]tally     // by interval from there, then by stream
	spare spares
}

// A tally is one stream's share of an open interval.
type tally struct {
	offered, writes, completed, retries, poolWaits, stale int64

	outcomes [len(outcomeMetrics)]int64
	causes   [len(causeMetrics)]int64
	late     int64 // ended after the timeout

	latency, lag, staleness samples
}

func newRecorder(p Plan) *recorder { return &recorder{plan: p} }

// run closes intervals until the last, and reports whether it got there.
func (r *recorder) run(ctx context.Context, in *inbox, clock func() time.Duration, out chan<- record.Interval) bool {
	ticker := time.NewTicker(bookkeeping)
	defer ticker.Stop()
	for r.from < r.plan.Duration {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		now := clock()
		paced := in.deliver(r)
		// What was just delivered may be failures that the cancelling caused.
		if ctx.Err() != nil {
			return false
		}
		for r.from < r.plan.Duration && r.ripe(now, paced) {
			out <- r.close()
		}
	}
	return true
}

// tally finds the stream's tally of the interval that holds t, if that is open.
func (r *recorder) tally(t time.Duration, stream int) *tally {
	if t < r.from || t >= r.plan.Duration {
		return nil
	}
	i := 0
	if t-r.from >= r.plan.Interval {
		i = int((t - r.from) / r.plan.Interval)
	}
	for i >= len(r.open) {
		r.open = append(r.open, make([]tally, len(r.plan.Streams)))
	}
	return &r.open[i][stream]
}

func (r *recorder) add(e *event) {
	if e.at < 0 {
		return // settling
	}
	stream := int(e.stream)
	switch e.kind {
	case offered:
		t := r.tally(e.at, stream)
		if t.offered++; e.write {
			t.writes++
		}
		t.lag.add(&r.spare, e.now-e.at)
	case retried, waited:
		// The last interval takes those of the requests still out at the end.
		switch t := r.tally(min(max(e.now, r.from), r.plan.Duration-1), stream); {
		case t == nil:
		case e.kind == retried:
			t.retries++
		default:
			t.poolWaits++
		}
	case ended, superseded:
		if t := r.tally(max(e.now, r.from), stream); t != nil && e.result.Cause == 0 && e.result.Outcome != Unsent {
			t.completed++
		}
		if t := r.tally(e.at, stream); t != nil && e.kind == ended {
			r.end(t, e.result, e.now-e.at)
		}
	}
}

func (r *recorder) end(t *tally, result Result, latency time.Duration) {
	if latency > r.plan.Timeout && result.Outcome != Unsent {
		t.late++
		return
	}
	t.outcomes[result.Outcome]++
	switch result.Outcome {
	case Failed:
		t.causes[result.Cause]++
	case Unsent:
	default:
		t.latency.add(&r.spare, latency)
	}
	if result.Outcome == OK && result.Stale > 0 {
		t.stale++
		t.staleness.add(&r.spare, result.Stale)
	}
}

func (r *recorder) addGap(g gap) {
	t := r.tally(g.at, g.stream)
	t.offered += g.requests
	t.writes += g.writes
	t.outcomes[Unsent] += g.requests
}

// timedOut counts the requests with no outcome in time, so far.
func (t *tally) timedOut() int64 {
	n := t.offered
	for _, count := range t.outcomes {
		n -= count
	}
	return n
}

func (r *recorder) length() time.Duration { return min(r.plan.Interval, r.plan.Duration-r.from) }

// ripe reports whether nothing more can change the first open interval.
func (r *recorder) ripe(now, paced time.Duration) bool {
	end := r.from + r.length()
	if now < end || paced < end {
		return false
	}
	if now > end+r.plan.Timeout {
		return true
	}
	for stream := range r.plan.Streams {
		if t := r.tally(r.from, stream); t.timedOut() > t.late {
			return false
		}
	}
	return true
}

func (r *recorder) close() record.Interval {
	interval := record.Interval{From: r.from, Length: r.length()}
	for stream := range r.plan.Streams {
		interval.Streams = append(interval.Streams, r.freeze(r.tally(r.from, stream)))
	}
	r.open[0] = nil
	r.open, r.from = r.open[1:], r.from+interval.Length
	return interval
}

func (r *recorder) freeze(t *tally) record.Stream {
	counts := map[record.Metric]int64{
		record.Offered: t.offered, record.TimedOut: t.timedOut(), record.Writes: t.writes, record.Stale: t.stale,
		record.Completed: t.completed, record.Retries: t.retries, record.PoolWaits: t.poolWaits,
	}
	for outcome, metric := range outcomeMetrics {
		counts[metric] = t.outcomes[outcome]
	}
	for cause := Refused; cause <= Malformed; cause++ {
		counts[causeMetrics[cause]] = t.causes[cause]
	}
	maps.DeleteFunc(counts, func(_ record.Metric, n int64) bool { return n == 0 })
	t.latency.addMany(&r.spare, r.plan.Timeout, t.timedOut())
	return record.Stream{
		Counts:    counts,
		Latency:   t.latency.freeze(&r.spare),
		Lag:       t.lag.freeze(&r.spare),
		Staleness: t.staleness.freeze(&r.spare),
	}
}
