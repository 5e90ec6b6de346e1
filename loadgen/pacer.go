package loadgen

import (
	"fmt"
	"time"
)

const (
	// BatchGap is the least time that a driver which sends in batches should leave between them. It adds half of
	// itself to the median lag, and saves a wake-up for each request.
	BatchGap = 200 * time.Microsecond
	// longestPause keeps an idle driver quick to stop.
	longestPause = 10 * time.Millisecond
	// retryPause is the longest pause when there are retries, since a failure may ask for one at any time.
	retryPause = time.Millisecond
	// lateStart is how late a start may be and still count as ordinary lag.
	lateStart = 50 * time.Millisecond
	// longestBacklog is the longest stall that the pacer catches up with, whatever the timeout.
	longestBacklog = 500 * time.Millisecond
)

// A Pacer is a driver's whole view of a run: it hands out the requests that are due, and takes their results.
//
// The pacer has no goroutine and no timer. The driver asks it for work, so a driver can pace, write and read in one
// loop. Calls of Due, NextWake and Sending must not overlap. The other methods may be called from any goroutine.
//
// Invariants:
//
//   - Each scheduled request is either returned by Due, once, or counted as unsent. A retry is a further attempt at
//     the same request, and is not offered again.
//   - The recorder is told of a request before Due returns it, so a result never arrives before its request.
//   - A request keeps its scheduled instant however late it is taken. The delay is its lag, and part of its latency.
//   - The pacer is never more than maxBacklog behind. Past that, all that is overdue is counted as unsent, because
//     sending it would turn the generator's delay into the service's timeouts. Those requests are counted without
//     being generated, so even an impossible rate ends on time.
type Pacer struct {
	g          *Generator
	schedule   schedule
	maxBacklog time.Duration
	started    bool
	batch      []Request // reused by Due
	offers     []offer   // likewise
}

func newPacer(g *Generator, s schedule) *Pacer {
	return &Pacer{g: g, schedule: s, maxBacklog: min(g.plan.Timeout/2, longestBacklog)}
}

// Plan is the plan that is being run.
func (p *Pacer) Plan() Plan { return p.g.plan }

// Streams are the plan's streams, as [Request.Stream] numbers them.
func (p *Pacer) Streams() []PreparedStream { return p.g.streams }

// Now is the time since t=0. It is negative before that.
func (p *Pacer) Now() time.Duration { return p.g.Now() }

// Due returns at most limit requests to be sent now. The slice is valid until the next call.
//
// What the limit holds back stays due, and its wait counts as the generator's lag. A driver must go on calling Due
// even when it can send nothing, with a limit of 0, or no interval can close.
func (p *Pacer) Due(now time.Duration, limit int) []Request {
	if !p.started {
		p.started = true
		p.skipLateStart(now)
	}
	if p.schedule.earliest().head.At < now-p.maxBacklog {
		p.skip(now)
	}
	batch, retrier := p.batch[:0], p.g.retrier
	if retrier != nil {
		batch = retrier.appendDue(batch, now, limit)
	}
	next := p.schedule.earliest()
	for next.head.At <= now && len(batch) < limit {
		next.head.Deadline = next.head.At + p.g.plan.Timeout
		batch = append(batch, next.head)
		next.advance()
		next = p.schedule.earliest()
	}
	if retrier != nil {
		retrier.watch(batch, now)
	}
	if p.g.script != nil {
		p.g.script.offered(batch)
	}

	offers := p.offers[:0]
	for i := range batch {
		r := &batch[i]
		offers = append(offers, offer{at: r.At, now: now, stream: int32(r.Stream), write: r.Write, retry: r.Attempt > 0})
	}
	p.g.queue.postOffers(offers, next.head.At)
	p.batch, p.offers = batch, offers
	return batch
}

// NextWake is the instant at which Due is next worth calling. It is at most 10 ms after now, and may be before it.
func (p *Pacer) NextWake(now time.Duration) time.Duration {
	pause := longestPause
	if p.g.retrier != nil {
		pause = retryPause
	}
	return min(p.schedule.earliest().head.At, now+pause)
}

// Sending must be called just before a request leaves for the service, and again if it is resent.
func (p *Pacer) Sending(r *Request) {
	if r.Write && p.g.BeforeWrite != nil {
		p.g.BeforeWrite(r.ID)
	}
}

// Report gives the result of an attempt that ended at now. Call it at most once for each request that Due returned.
// A late result is welcome: it counts as completed, though its request has timed out. Report does not keep r, and is
// harmless after the run.
func (p *Pacer) Report(r *Request, result Result, now time.Duration) {
	if p.g.script != nil {
		p.g.script.ended(r, result, now)
	}
	kind := ended
	if r.sequence != 0 {
		if final := p.g.retrier.end(r, result, now); !final {
			kind = superseded
		}
	}
	p.g.queue.post(&event{kind: kind, stream: int32(r.Stream), at: r.At, now: now, result: result})
}

// CountResend records that the driver is sending an attempt again, on another connection.
func (p *Pacer) CountResend(r *Request, now time.Duration) {
	p.g.queue.post(&event{kind: resent, stream: int32(r.Stream), at: r.At, now: now})
}

// CountPoolWait records that a request has to wait because the driver may open no more connections.
func (p *Pacer) CountPoolWait(r *Request, now time.Duration) {
	p.g.queue.post(&event{kind: waited, stream: int32(r.Stream), at: r.At, now: now})
}

// Notef adds a sentence that a reader of the result must know. It must not hold a secret.
func (p *Pacer) Notef(format string, args ...any) {
	p.g.mu.Lock()
	defer p.g.mu.Unlock()
	p.g.notes = append(p.g.notes, fmt.Sprintf(format, args...))
}

// Problemf adds a sentence that says why the run proves nothing, which makes it invalid.
func (p *Pacer) Problemf(format string, args ...any) {
	p.g.mu.Lock()
	defer p.g.mu.Unlock()
	p.g.problems = append(p.g.problems, fmt.Sprintf(format, args...))
}

// NoteNotFound keeps, as an example for the report, a URL of the named stream that was answered with a 404.
func (p *Pacer) NoteNotFound(stream, url string) {
	p.g.mu.Lock()
	defer p.g.mu.Unlock()
	p.g.notFoundURLs[stream] = url
}

// skipLateStart gives up the requests that were missed by starting late, rather than send them in a burst.
func (p *Pacer) skipLateStart(now time.Duration) {
	plan := &p.g.plan
	late := now + plan.Settle
	if late <= lateStart {
		return
	}
	missed := p.skip(now)
	who := "The generator"
	if plan.Shard.Count > 1 {
		who = fmt.Sprintf("Shard %d/%d", plan.Shard.Index, plan.Shard.Count)
	}
	text := fmt.Sprintf("%s started %v late", who, late.Round(time.Millisecond))
	tolerated := plan.Duration / 1000 // a valid run may leave 0.1% unsent
	switch {
	case now <= 0:
		p.Notef("%s, which shortened its settling.", text)
	case missed > 0 && now > tolerated:
		p.Problemf("%s; the %d requests that it missed are unsent.", text, missed)
	default:
		p.Notef("%s; the %d requests that it missed are unsent.", text, missed)
	}
}

// skip counts every request before now as unsent, each in its own interval.
func (p *Pacer) skip(now time.Duration) (total int64) {
	interval := p.g.plan.Interval
	for i := range p.schedule {
		c := &p.schedule[i]
		c.skip(min(now, 0)) // settling is not recorded
		for c.head.At < now {
			at := c.head.At
			intervalEnd := at - at%interval + interval
			stream := c.head.Stream
			requests, writes := c.skip(min(now, intervalEnd))
			p.g.queue.postSkipped(skipped{stream: stream, at: at, requests: requests, writes: writes})
			total += requests
		}
	}
	return total
}
