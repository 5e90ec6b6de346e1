package loadgen

import (
	"context"
	"time"

	"github.com/cachedrill/cachedrill/internal/fifo"
)

// maxWaiting bounds the memory of requests that wait for a connection.
const maxWaiting = 1 << 19

// A pool is the connections to one origin, and the requests waiting for one.
//
// Up to coreSize of them are the core, which is used in turn so that a balancer
// that picks a backend for each connection spreads the load. The rest take what
// the core cannot, the most recently used first, so that they can fall idle.
type pool struct {
	*driver
	origin

	conns     []*conn
	core      int               // of conns
	coreSize  int               // minConns, unless the server has proved to serve fewer
	idleCore  fifo.Queue[*conn] // the longest idle first; may hold closed ones
	idleExtra []*conn           // the most recently used last; may hold closed ones
	fresh     []*conn           // opened in this turn
	turn      int               // in conns: the next to take requests behind its own
	dialing   int
	inFlight  int
	spares    spareTrials

	waiting  fifo.Queue[pending]
	resends  fifo.Queue[pending] // each waits for a new connection, not a kept one
	arrivals int                 // of waiting: those that came in this turn
	keptOpen int                 // answers since the last turn that left their connection open

	answered     bool          // the server has sent a valid reply
	answeredAt   time.Duration // when the latest answer came
	newestAnswer time.Duration // when the newest request to be answered was sent

	redialsUntil  time.Duration // see capacity
	dropsRequests bool          // see mayResend
	coincidence   float64       // the odds against the latest closes all meeting a request; see closedBusy
	http2         http2Probe
}

// A pending request has reached the pool, and has no result yet.
type pending struct {
	Request
	queued time.Duration // when it began to wait for a connection
}

func newPool(d *driver, o origin) *pool {
	begin := -d.g.plan.Settle
	return &pool{
		driver: d, origin: o, coreSize: d.minConns, coincidence: 1,
		answeredAt: begin, newestAnswer: begin, redialsUntil: begin,
	}
}

func (p *pool) enqueue(r *Request, now time.Duration) {
	if p.waiting.Len() == maxWaiting {
		p.overflows++
		p.end(r, failed(Refused, backlogFull), now)
		return
	}
	p.waiting.Push(pending{*r, now})
	p.arrivals++
}

// release takes back a connection that has nothing in flight.
func (p *pool) release(c *conn) {
	if !c.core && p.core < p.coreSize {
		c.core = true
		p.core++
	}
	if c.core {
		p.idleCore.Push(c)
	} else {
		p.idleExtra = append(p.idleExtra, c)
	}
}

func (p *pool) idle() int { return p.idleCore.Len() + len(p.idleExtra) }

func (p *pool) takeIdle() *conn {
	if p.idleCore.Len() > 0 {
		return p.idleCore.Pop()
	}
	return pop(&p.idleExtra)
}

// dispatch gives waiting requests to idle connections, or else opens more. Only
// at the cap does one go behind a request that was sent earlier.
func (p *pool) dispatch(ctx context.Context, now time.Duration) {
	arrivals := p.arrivals
	p.arrivals = 0
	p.dropOverdue(now)
	for p.waiting.Len() > 0 && p.idle() > 0 {
		if c := p.takeIdle(); !c.closed {
			c.send(&p.waiting, now)
		}
	}
	for _, c := range p.fresh {
		c.kept = c.sent.Len() == 0
		if c.kept {
			p.spares.untried = append(p.spares.untried, c)
		}
	}
	p.fresh = p.fresh[:0]

	atCap := p.grow(ctx, now)
	if !atCap {
		return
	}
	p.pipeline(now)
	for i := range min(arrivals, p.unprovided(), p.waiting.Len()) {
		if r := p.waiting.At(p.waiting.Len() - 1 - i); r.At >= 0 {
			p.poolWaits++
			p.pacer.count(waited, &r.Request, now)
		}
	}
}

// grow opens the connections that are needed, and reports whether it was the cap that stopped it.
func (p *pool) grow(ctx context.Context, now time.Duration) (atCap bool) {
	// The core grows by one for each answer that leaves its connection open. Opened
	// all at once, it would overflow a short accept queue, and its unused connections
	// would hold the workers of a server that takes one request on each.
	for range min(p.keptOpen, p.coreSize-len(p.conns)-p.dialing) {
		p.dial(ctx)
	}
	p.keptOpen = 0

	for p.unprovided() > 0 {
		if len(p.conns)+p.dialing >= p.capacity(now) {
			return true
		}
		if p.dialing >= dialsAtOnce(now-p.next().At(0).At) {
			break
		}
		p.dial(ctx)
	}
	return false
}

// next is the queue that a new connection serves.
func (p *pool) next() *fifo.Queue[pending] {
	if p.resends.Len() > 0 {
		return &p.resends
	}
	return &p.waiting
}

// pipeline puts waiting requests behind those in flight, on each connection in turn.
func (p *pool) pipeline(now time.Duration) {
	for range p.conns {
		if p.unprovided() <= 0 || p.inFlight == len(p.conns)*p.depth || p.waiting.Len() == 0 {
			return
		}
		p.turn = (p.turn + 1) % len(p.conns)
		if c := p.conns[p.turn]; c.sent.Len() < p.depth && c.sent.At(0).Deadline > now {
			c.send(&p.waiting, now)
		}
	}
}

func (p *pool) dropOverdue(now time.Duration) {
	dropOverdue(&p.waiting, now)
	dropOverdue(&p.resends, now)
}

// dropOverdue drops the requests at the front whose time is up. The recorder
// finds them timed out, or the retrier sends their next attempt.
func dropOverdue(queue *fifo.Queue[pending], now time.Duration) {
	for queue.Len() > 0 && queue.At(0).Deadline < now {
		queue.Pop()
	}
}

// unprovided counts the waiting requests that no new connection is coming for.
func (p *pool) unprovided() int { return p.waiting.Len() + p.resends.Len() - p.dialing*p.depth }
