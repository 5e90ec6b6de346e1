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
	closed bool
	sent   fifo.Queue[flight]
	parser *parser // of a reply that is not yet whole
}

// A flight is a request that awaits its reply.
type flight struct {
	Request
	sent     time.Duration
	bodiless bool
}

// send writes as many waiting requests as there is room for.
func (c *conn) send(now time.Duration) {
	p := c.pool
	out := p.out[:0]
	for c.sent.Len() < p.depth && p.hasWaiting(now) {
		c.sent.Push(flight{Request: p.waiting.Pop(), sent: now})
		f := c.sent.At(c.sent.Len() - 1)
		p.g.announce(&f.Request)
		m := p.messages[f.Stream]
		method := m.method(&f.Request)
		out, f.bodiless = m.append(out, &f.Request, method), method == http.MethodHead
		p.inFlight++
	}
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
	for len(data) > 0 {
		if c.sent.Len() == 0 {
			c.close() // an answer to nothing, such as a 408 before the server hangs up
			return
		}
		r, rest, err := p.replies.read(&c.parser, data, c.sent.At(0).bodiless)
		if c.parser != nil {
			return
		}
		if c.settle(r, err, now); c.closed {
			return
		}
		data = rest
	}
	if c.sent.Len() == 0 {
		p.idle = append(p.idle, c)
	}
}

// settle gives the oldest request its reply.
func (c *conn) settle(r reply, err error, now time.Duration) {
	p := c.pool
	f := c.sent.At(0)
	if err != nil {
		p.end(&f.Request, p.malformed(err), now)
	} else {
		p.end(&f.Request, p.resultOf(&f.Request, &r), now)
	}
	p.answeredAt, p.newestAnswer = now, max(p.newestAnswer, f.sent)
	c.sent.Pop()
	p.inFlight--
	switch {
	case err != nil:
		c.fail(connectionClosed, now)
	case r.last:
		// By RFC 9112, section 9.6, the server processes nothing after this.
		for i := range c.sent.Len() {
			p.waiting.Push(c.sent.At(i).Request)
			p.resent++
		}
		c.close()
	}
}

func (c *conn) broke(err error) {
	now := c.pool.g.Now()
	if c.parser != nil && errors.Is(err, io.EOF) {
		r, err := c.pool.replies.end(&c.parser)
		c.settle(r, err, now)
	}
	if !c.closed {
		c.fail(readFailure(err), now)
	}
}

// fail closes the connection, and fails the requests on it.
func (c *conn) fail(why failure, now time.Duration) {
	for i := range c.sent.Len() {
		c.pool.end(&c.sent.At(i).Request, failed(Reset, why), now)
	}
	c.close()
}

func (c *conn) close() {
	p := c.pool
	last := p.conns[len(p.conns)-1]
	p.conns[c.index], last.index = last, c.index
	p.conns = p.conns[:len(p.conns)-1]
	p.inFlight -= c.sent.Len()
	c.closed, c.sent = true, fifo.Queue[flight]{}
	if c.parser != nil {
		c.parser.stop()
	}
	c.socket.close()
}
