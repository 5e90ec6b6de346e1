package loadgen

import (
	"cmp"
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/internal/fifo"
)

// maxWaiting bounds the memory of requests that wait for a connection.
const maxWaiting = 1 << 19

// A pool is the connections to one origin, and the requests waiting for one.
type pool struct {
	*driver
	origin

	conns    []*conn
	idle     []*conn // the most recently used last; may hold closed ones
	turn     int     // in conns: the next to take requests behind its own
	dialing  int
	inFlight int

	waiting  fifo.Queue[Request]
	arrivals int // of waiting: those that came in this turn

	answeredAt   time.Duration // when the latest answer came
	newestAnswer time.Duration // when the newest request to be answered was sent
}

func (p *pool) enqueue(r *Request, now time.Duration) {
	if p.waiting.Len() == maxWaiting {
		p.overflows++
		p.end(r, failed(Refused, backlogFull), now)
		return
	}
	p.waiting.Push(*r)
	p.arrivals++
}

// dispatch gives waiting requests to idle connections, or else opens more. Only
// at the cap does one go behind a request that was sent earlier.
func (p *pool) dispatch(ctx context.Context, now time.Duration) {
	arrivals := p.arrivals
	p.arrivals = 0
	for p.hasWaiting(now) && len(p.idle) > 0 {
		if c := pop(&p.idle); !c.closed {
			c.send(now)
		}
	}
	for p.unprovided() > 0 && len(p.conns)+p.dialing < p.limit {
		if p.dialing >= dialsAtOnce(now-p.waiting.At(0).At) {
			return
		}
		p.dial(ctx)
	}
	for range p.conns {
		if p.unprovided() <= 0 || p.inFlight == len(p.conns)*p.depth || !p.hasWaiting(now) {
			break
		}
		p.turn = (p.turn + 1) % len(p.conns)
		if c := p.conns[p.turn]; c.sent.Len() < p.depth && c.sent.At(0).Deadline > now {
			c.send(now)
		}
	}
	for i := range min(arrivals, p.unprovided()) {
		if r := p.waiting.At(p.waiting.Len() - 1 - i); r.At >= 0 {
			p.poolWaits++
			p.pacer.count(waited, r, now)
		}
	}
}

// dialsAtOnce is how many dials may be under way when the oldest request has
// waited so long: 4 at first, 29 after 10 ms, 1,028 after 64 ms. With a dial for
// every request, the work of the handshakes would itself make more of them wait.
func dialsAtOnce(waited time.Duration) int {
	ms := int(min(waited, time.Second) / time.Millisecond)
	return 4 + ms*ms/4
}

// hasWaiting drops the requests at the front whose time is up. The recorder
// finds them timed out, or the retrier sends their next attempt.
func (p *pool) hasWaiting(now time.Duration) bool {
	for p.waiting.Len() > 0 && p.waiting.At(0).Deadline < now {
		p.waiting.Pop()
	}
	return p.waiting.Len() > 0
}

// unprovided counts the waiting requests that no new connection is coming for.
func (p *pool) unprovided() int { return p.waiting.Len() - p.dialing*p.depth }

// sweep closes connections whose requests are overdue and seem lost.
//
// An overdue request is left alone while there are connections to spare, or
// while the target is still working through older ones: its answer counts as
// completed, and shows the rate that an overloaded target really serves.
func (p *pool) sweep(now time.Duration) {
	timeout := p.g.plan.Timeout
	crowded := p.waiting.Len() > 0 || 2*(len(p.conns)-len(p.idle)) > p.limit
	quota := max(16, p.limit/32) // redialling a whole pool at once would show as lag
	for i := len(p.conns) - 1; i >= 0 && quota > 0; i-- {
		c := p.conns[i]
		if c.sent.Len() == 0 || c.sent.At(c.sent.Len()-1).Deadline >= now {
			continue
		}
		sent := c.sent.At(0).sent
		lost := p.newestAnswer > sent+timeout/2 || now-max(p.answeredAt, sent) > timeout
		if lost && (crowded || now-sent > 10*timeout) {
			c.close()
			quota--
		}
	}
}

// dialed is the end of an attempt to connect.
type dialed struct {
	pool   *pool
	socket net.Conn
	tunnel *tunnel // nil without TLS
	err    error
}

func (p *pool) dial(ctx context.Context) {
	p.dialing++
	p.dials.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, max(p.g.plan.Timeout, time.Second))
		defer cancel()
		result := dialed{pool: p}
		result.socket, result.err = (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", p.address)
		if result.err == nil && p.secure {
			if result.tunnel, result.err = shakeHands(ctx, result.socket, p.tls, p.address); result.err != nil {
				result.socket.Close()
			}
		}
		p.dialed <- result
		p.wire.wake()
	})
}

// adopt takes in the dials that have ended.
func (d *driver) adopt() {
	for len(d.dialed) > 0 {
		result := <-d.dialed
		p, err := result.pool, result.err
		p.dialing--
		c := &conn{pool: p, index: len(p.conns)}
		if err == nil {
			c.socket, err = d.wire.attach(result.socket, c)
		}
		if err != nil {
			p.refuse(err)
			continue
		}
		if t := result.tunnel; t != nil {
			t.under, c.socket, c.tunnel = c.socket, t, t
		}
		p.conns, p.idle = append(p.conns, c), append(p.idle, c)
	}
}

// refuse fails the requests that a failed dial was for.
func (p *pool) refuse(err error) {
	n, result := min(p.depth, p.unprovided()), failed(Refused, dialFailure(err))
	if errors.Is(err, context.Canceled) {
		return
	}
	if exhausts(err) {
		p.exhausted, result = cmp.Or(p.exhausted, err), Result{Outcome: Unsent}
	} else {
		p.dialErr = cmp.Or(p.dialErr, err)
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return // those it was for have timed out already
	}
	if len(p.conns) == 0 && errors.Is(err, syscall.ECONNREFUSED) {
		n = p.waiting.Len() // nothing listens; a dial for each would only overload us
	}
	for now := p.g.Now(); n > 0 && p.hasWaiting(now); n-- {
		r := p.waiting.Pop()
		p.end(&r, result, now)
	}
}
