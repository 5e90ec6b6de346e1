package http1

import (
	"context"
	"time"

	"github.com/cachedrill/cachedrill/internal/fifo"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
)

// maxWaiting bounds the memory of requests that wait for a connection.
const maxWaiting = 1 << 19

// A pool is the connections to one origin, and the requests that wait for one.
//
// The load is open-loop, so a slow answer must delay no other request. A request takes an idle connection if there is
// one, and otherwise a new one. Only at the cap does it go behind another request (if pipelining is on) or wait, and
// such a wait is counted as a pool wait.
//
// Up to coreSize connections are the core. They are used round-robin, so that a balancer that picks a backend for each
// connection spreads the load. The extra ones take what the core cannot, the most recently used first, so that they
// can fall idle.
//
// Invariants, between two calls from the event loop:
//
//   - A request is in one place: waiting, resends, or the sent queue of one connection. It leaves with one result, or
//     with none if it is overdue. A request that is overdue is not sent.
//   - conns holds exactly the open connections, each at its index, and inFlight is the sum of their sent queues.
//   - An open connection with nothing in flight is in idleCore or idleExtra, once. Closing it does not take it out of
//     there, which would need a search; whoever takes it skips it.
//   - The connections and the dials under way are together at most maxConns.
type pool struct {
	loop   *eventLoop
	origin endpoint.Origin

	conns     []*conn
	core      int               // how many of conns are in the core
	coreSize  int               // minConns, unless the server has proved to serve fewer
	idleCore  fifo.Queue[*conn] // the longest idle first
	idleExtra []*conn           // the most recently used last
	fresh     []*conn           // opened since the last dispatch
	pipelined int               // the index of the connection that was last given requests behind its own
	dialing   int
	inFlight  int

	waiting  fifo.Queue[queuedRequest]
	resends  fifo.Queue[queuedRequest] // each waits for a new connection, not a kept one
	arrivals int                       // how many of waiting have come since the last dispatch
	keptOpen int                       // answers since the last dispatch that left their connection open

	answered       bool          // the server has sent a valid reply
	answeredAt     time.Duration // when the latest answer came
	newestAnswered time.Duration // when the newest request to be answered was sent

	redialsUntil  time.Duration // when every connection that was hung up may have been replaced (timeout.go)
	dropsRequests bool          // the server has closed a new connection on a request (resend.go)
	coincidence   float64       // the odds against the latest closes all meeting a request (resend.go)
	workerLimit   workerLimitProbe
	http2         http2Probe
}

// A queuedRequest has reached the pool, and has no result yet.
type queuedRequest struct {
	loadgen.Request
	queuedAt time.Duration // when it began to wait for a connection
}

func newPool(l *eventLoop, origin endpoint.Origin) *pool {
	begin := -l.plan.Settle
	return &pool{
		loop: l, origin: origin, coreSize: l.minConns, coincidence: 1,
		answeredAt: begin, newestAnswered: begin, redialsUntil: begin,
	}
}

// enqueue adds a request for the next dispatch.
func (p *pool) enqueue(r *loadgen.Request, now time.Duration) {
	if p.waiting.Len() == maxWaiting {
		p.loop.incidents.overflows++
		p.loop.reporter.Report(r, failed(loadgen.Refused, backlogFull), now)
		return
	}
	p.waiting.Push(queuedRequest{*r, now})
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

// takeIdle needs idle to be more than 0. The connection may have closed.
func (p *pool) takeIdle() *conn {
	if p.idleCore.Len() > 0 {
		return p.idleCore.Pop()
	}
	last := len(p.idleExtra) - 1
	c := p.idleExtra[last]
	p.idleExtra = p.idleExtra[:last]
	return c
}

// dispatch gives waiting requests to idle connections, or else opens more. Only
// at the cap does one go behind a request that was sent earlier.
func (p *pool) dispatch(ctx context.Context, now time.Duration) {
	arrivals := p.arrivals
	p.arrivals = 0
	p.dropOverdue(now)
	for p.waiting.Len() > 0 && p.idle() > 0 {
		c := p.takeIdle()
		if !c.closed {
			c.send(&p.waiting, p.loop.batch, now)
		}
	}
	for _, c := range p.fresh {
		c.kept = c.sent.Len() == 0
		if c.kept {
			p.workerLimit.unused = append(p.workerLimit.unused, c)
		}
	}
	p.fresh = p.fresh[:0]

	atCap := p.grow(ctx, now)
	if !atCap {
		return
	}
	p.pipeline(now)
	for i := range min(arrivals, p.awaitingDial(), p.waiting.Len()) {
		if r := p.waiting.At(p.waiting.Len() - 1 - i); r.At >= 0 { // not while settling
			p.loop.incidents.poolWaits++
			p.loop.reporter.CountPoolWait(&r.Request, now)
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

	for p.awaitingDial() > 0 {
		if len(p.conns)+p.dialing >= p.capacity(now) {
			return true
		}
		if p.dialing >= dialsAtOnce(now-p.nextQueue().At(0).At) {
			break
		}
		p.dial(ctx)
	}
	return false
}

// nextQueue is the queue that a new connection serves.
func (p *pool) nextQueue() *fifo.Queue[queuedRequest] {
	if p.resends.Len() > 0 {
		return &p.resends
	}
	return &p.waiting
}

// pipeline puts waiting requests behind those in flight, on each connection in turn.
func (p *pool) pipeline(now time.Duration) {
	for range p.conns {
		if p.awaitingDial() <= 0 || p.inFlight == len(p.conns)*p.loop.depth || p.waiting.Len() == 0 {
			return
		}
		p.pipelined = (p.pipelined + 1) % len(p.conns)
		if c := p.conns[p.pipelined]; c.sent.Len() < p.loop.depth && c.sent.At(0).Deadline > now {
			c.send(&p.waiting, p.loop.depth, now)
		}
	}
}

func (p *pool) dropOverdue(now time.Duration) {
	dropOverdue(&p.waiting, now)
	dropOverdue(&p.resends, now)
}

// dropOverdue drops the requests at the front whose time is up. The recorder
// finds them timed out, or the pacer hands out their next attempt.
func dropOverdue(queue *fifo.Queue[queuedRequest], now time.Duration) {
	for queue.Len() > 0 && queue.At(0).Deadline < now {
		queue.Pop()
	}
}

// awaitingDial counts the waiting requests for which no dial is under way. It may be negative.
func (p *pool) awaitingDial() int {
	return p.waiting.Len() + p.resends.Len() - p.dialing*p.loop.batch
}
