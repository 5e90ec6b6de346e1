package loadgen

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/cachedrill/cachedrill/internal/fifo"
)

// A conn is the HTTP/1.1 state of one connection, whichever wire carries it.
type conn struct {
	pool   *pool
	index  int // in pool.conns
	socket socket
	tunnel *tunnel // the socket, if it is secured
	sent   fifo.Queue[flight]
	parser *parser // of a reply that is not yet whole

	closed bool
	core   bool // it is one of those that the pool uses in turn
	kept   bool // it has answered before, or lay idle before its first request

	answeredAt time.Duration // when its latest answer came
	hangUpAt   time.Duration // when all the requests in flight will be overdue

	// madeRoom says that an idle connection was closed for the sake of this spare.
	madeRoom   bool
	madeRoomAt time.Duration
}

// A flight is a request that awaits its reply.
type flight struct {
	pending
	sent     time.Duration
	bodiless bool
}

// send writes as many of the queue's requests as there is room for. The first must not be overdue.
func (c *conn) send(queue *fifo.Queue[pending], now time.Duration) {
	p := c.pool
	out := p.out[:0]
	if c.sent.Len() == 0 {
		c.hangUpAt = now
	}
	for c.sent.Len() < p.depth && queue.Len() > 0 {
		c.sent.Push(flight{pending: queue.Pop(), sent: now})
		f := c.sent.At(c.sent.Len() - 1)
		p.g.announce(&f.Request)
		m := p.messages[f.Stream]
		method := m.method(&f.Request)
		out, f.bodiless = m.append(out, &f.Request, method), method == http.MethodHead
		c.hangUpAt = max(c.hangUpAt, f.hangUpAt())
		p.inFlight++
		dropOverdue(queue, now)
	}
	p.nextSweep = min(p.nextSweep, max(c.hangUpAt, now+shortestSweepGap))
	c.socket.write(out)
	p.out = out
}

// arrived takes what the wire read, and the error if that ended reading.
func (c *conn) arrived(data []byte, err error) {
	if c.tunnel != nil {
		c.tunnel.decrypt(c, data, err, c.pool.plain[:])
		return
	}
	c.take(data, err)
}

// take is arrived for plain text.
func (c *conn) take(data []byte, err error) {
	if len(data) > 0 && !c.closed {
		c.received(data)
	}
	if err != nil && !c.closed {
		c.broke(err)
	}
}

func (c *conn) received(data []byte) {
	p := c.pool
	now := p.g.Now()
	if c.parser == nil && isHTTP2Frame(data) {
		p.http2.seen.Store(true)
		c.fail(failed(Malformed, p.blameProtocol(notHTTP)), now)
		return
	}
	for len(data) > 0 {
		if c.sent.Len() == 0 {
			p.closedIdle()
			c.close() // an answer to nothing, such as a 408 before the server hangs up
			return
		}
		r, rest, err := p.replies.read(&c.parser, data, c.sent.At(0).bodiless)
		if c.parser != nil {
			return
		}
		c.settle(&r, err, now)
		if c.closed {
			return
		}
		data = rest
	}
	if c.sent.Len() == 0 {
		p.release(c)
	}
}

// settle gives the oldest request its reply.
func (c *conn) settle(r *reply, err error, now time.Duration) {
	p := c.pool
	f := c.sent.At(0)
	if err != nil {
		p.end(&f.Request, p.malformed(err), now)
	} else {
		p.end(&f.Request, p.resultOf(&f.Request, r), now)
		p.answered = true
	}
	p.timeAnswer(c, f.sent, now)
	p.answeredAt, p.newestAnswer = now, max(p.newestAnswer, f.sent)
	last := r.last || p.messages[f.Stream].closes // a server need not repeat the request's "close"
	c.sent.Pop()
	p.inFlight--
	switch {
	case err != nil:
		c.fail(failed(Reset, connectionClosed), now)
	case last:
		// By RFC 9112, section 9.6, the server processes nothing after this.
		for i := range c.sent.Len() {
			p.resend(&p.waiting, c.sent.At(i), &p.resentBehindClose, now)
		}
		c.close()
	default:
		c.kept, c.answeredAt = true, now
		p.keptOpen++
	}
}

func (c *conn) broke(err error) {
	now := c.pool.g.Now()
	switch {
	case c.parser != nil && errors.Is(err, io.EOF):
		r, err := c.pool.replies.end(&c.parser)
		c.settle(&r, err, now)
	case c.sent.Len() == 0:
		c.pool.closedIdle()
	case c.parser == nil && isClosure(err):
		c.closedByServer(err, now)
	}
	if !c.closed {
		c.fail(failed(Reset, readFailure(err)), now)
	}
}

// fail closes the connection, and gives the requests on it this result.
func (c *conn) fail(result Result, now time.Duration) {
	for i := range c.sent.Len() {
		c.pool.end(&c.sent.At(i).Request, result, now)
	}
	c.close()
}

// hangUp closes the connection on requests that are overdue. They get no result:
// the recorder finds them timed out, or the retrier has sent their next attempt.
func (c *conn) hangUp() {
	c.socket.resetOnClose()
	c.close()
}

func (c *conn) close() {
	p := c.pool
	last := p.conns[len(p.conns)-1]
	p.conns[c.index], last.index = last, c.index
	p.conns = p.conns[:len(p.conns)-1]
	p.inFlight -= c.sent.Len()
	if c.core {
		p.core--
	}
	c.closed, c.sent = true, fifo.Queue[flight]{}
	if c.parser != nil {
		c.parser.stop()
	}
	c.socket.close()
}
