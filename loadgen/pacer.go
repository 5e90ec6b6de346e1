package loadgen

import (
	"fmt"
	"time"
)

const (
	// batchGap is the least time between batches. It adds half of itself to the
	// median lag, and spares a wake-up for each request.
	batchGap = 200 * time.Microsecond
	// longestPause keeps an idle pacer quick to stop.
	longestPause = 10 * time.Millisecond
	// lateStart is how late a start may be and still count as ordinary lag.
	lateStart = 50 * time.Millisecond
	// mostPatience is the longest stall that is caught up with.
	mostPatience = 500 * time.Millisecond
)

// A Pacer hands out the requests that are due, and tells the recorder of each.
// One goroutine uses it.
type Pacer struct {
	g        *Generator
	schedule schedule
	// patience is how far behind the pacer may fall. Past it, what is overdue is
	// unsent: sending it would only turn our delay into the target's timeouts.
	patience time.Duration
	started  bool
	batch    []Request
	events   []event // not yet posted
}

func newPacer(g *Generator, s schedule) *Pacer {
	return &Pacer{g: g, schedule: s, patience: min(g.plan.Timeout/2, mostPatience)}
}

// due returns at most limit requests to be sent now, in a slice that it reuses.
func (p *Pacer) due(now time.Duration, limit int) []Request {
	if !p.started {
		p.begin(now)
	}
	if at := p.schedule.earliest().head.At; at < now-p.patience {
		p.skip(now)
	}
	batch, retrier := p.batch[:0], p.g.retrier
	if retrier != nil {
		batch = retrier.due(batch, now, limit)
		for i := range batch {
			p.count(retried, &batch[i], now)
		}
	}
	c := p.schedule.earliest()
	for ; c.head.At <= now && len(batch) < limit; c = p.schedule.earliest() {
		c.head.Deadline = c.head.At + p.g.plan.Timeout
		batch = append(batch, c.head)
		p.count(offered, &c.head, now)
		c.advance()
	}
	if retrier != nil {
		retrier.watch(batch, now)
	}
	p.g.inbox.postAll(p.events, c.head.At)
	p.batch, p.events = batch, p.events[:0]
	return batch
}

func (p *Pacer) count(kind eventKind, r *Request, now time.Duration) {
	p.events = append(p.events, event{kind: kind, stream: int32(r.Stream), at: r.At, now: now, write: r.Write})
}

// wake is when due is next worth calling.
func (p *Pacer) wake(now time.Duration) time.Duration {
	pause := longestPause
	if p.g.retrier != nil {
		pause = time.Millisecond // a failure may ask for a retry at any time
	}
	return min(p.schedule.earliest().head.At, now+pause)
}

// begin gives up what was missed by starting late, rather than send a burst.
func (p *Pacer) begin(now time.Duration) {
	p.started = true
	plan := &p.g.plan
	late := now + plan.Settle
	if late <= lateStart {
		return
	}
	missed := p.skip(now)
	text := fmt.Sprintf("The generator started %v late", late.Round(time.Millisecond))
	if plan.Shard.Count > 1 {
		text = fmt.Sprintf("Shard %d/%d started %v late", plan.Shard.Index, plan.Shard.Count, late.Round(time.Millisecond))
	}
	switch {
	case now <= 0:
		p.g.note("%s, which shortened its settling.", text)
	case missed > 0 && now > plan.Duration/1000: // the share of unsent that a valid run may have
		p.g.problems = append(p.g.problems, fmt.Sprintf("%s; the %d requests that it missed are unsent.", text, missed))
	default:
		p.g.note("%s; the %d requests that it missed are unsent.", text, missed)
	}
}

// skip counts every request before now as unsent, each in its own interval.
func (p *Pacer) skip(now time.Duration) (total int64) {
	interval := p.g.plan.Interval
	for i := range p.schedule {
		c := &p.schedule[i]
		c.skip(min(now, 0))
		for c.head.At < now {
			at := c.head.At
			requests, writes := c.skip(min(now, at-at%interval+interval))
			p.g.inbox.postGap(gap{stream: i, at: at, requests: requests, writes: writes})
			total += requests
		}
	}
	return total
}
