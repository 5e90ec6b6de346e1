package http1

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/cachedrill/cachedrill/internal/fifo"
	"github.com/cachedrill/cachedrill/loadgen"
)

// A conn is the HTTP/1.1 state of one connection, whichever poller carries it.
type conn struct {
	loop   *eventLoop
	pool   *pool
	index  int // in pool.conns
	socket socket
	tls    *tlsConn                // the same as socket if the connection is secured, and otherwise nil
	sent   fifo.Queue[sentRequest] // in flight, the oldest first
	parser *parser                 // nil unless part of a reply has come

	closed bool
	core   bool // it is one of those that the pool uses round-robin
	kept   bool // it has answered before, or lay idle before its first request

	answeredAt time.Duration // when its latest answer came
	hangUpAt   time.Duration // when all the requests in flight will be overdue

	// madeRoom says that an idle connection was closed for the sake of this one; see worker_limit.go.
	madeRoom   bool
	madeRoomAt time.Duration
}

// A sentRequest awaits its reply.
type sentRequest struct {
	queuedRequest
	sentAt   time.Duration
	bodiless bool // it is a HEAD
}

// send writes the queue's requests until the connection has depth in flight. The first must not be overdue.
func (c *conn) send(queue *fifo.Queue[queuedRequest], depth int, now time.Duration) {
	l := c.loop
	out := l.out[:0]
	if c.sent.Len() == 0 {
		c.hangUpAt = now
	}
	for c.sent.Len() < depth && queue.Len() > 0 {
		c.sent.Push(sentRequest{queuedRequest: queue.Pop(), sentAt: now})
		r := c.sent.At(c.sent.Len() - 1)
		l.reporter.Sending(&r.Request)
		stream := l.streams[r.Stream]
		method := stream.Method(&r.Request)
		r.bodiless = method == http.MethodHead
		out = stream.appendRequest(out, &r.Request, method)
		c.hangUpAt = max(c.hangUpAt, r.hangUpAt())
		c.pool.inFlight++
		dropOverdue(queue, now)
	}
	l.nextSweep = min(l.nextSweep, max(c.hangUpAt, now+shortestSweepGap))
	c.socket.write(out)
	l.out = out
}

// onInput takes what the poller read, and the error if that ended reading.
func (c *conn) onInput(data []byte, err error) {
	if c.tls != nil {
		c.tls.decrypt(c, data, err, c.loop.plaintext[:])
		return
	}
	c.onPlaintext(data, err)
}

// onPlaintext is onInput once any TLS has been undone.
func (c *conn) onPlaintext(data []byte, err error) {
	if len(data) > 0 && !c.closed {
		c.readReplies(data)
	}
	if err != nil && !c.closed {
		c.onReadError(err)
	}
}

func (c *conn) readReplies(data []byte) {
	now := c.loop.reporter.Now()
	if c.parser == nil && isHTTP2Frame(data) {
		c.pool.http2.seen.Store(true)
		c.fail(failed(loadgen.Malformed, c.pool.blameProtocol(errNotHTTP.Error())), now)
		return
	}
	for len(data) > 0 {
		if c.sent.Len() == 0 {
			c.pool.closedIdle()
			c.close() // an answer to nothing, such as a 408 before the server hangs up
			return
		}
		if c.parser == nil {
			c.parser = c.loop.parsers.get(c.sent.At(0).bodiless)
		}
		rest, err := c.parser.feed(data)
		if err == nil && c.parser.state != complete {
			return
		}
		c.endReply(err, now)
		if c.closed {
			return
		}
		data = rest
	}
	if c.sent.Len() == 0 {
		c.pool.release(c)
	}
}

// endReply gives the oldest request its result: that of the parser's reply, or else of the parser's error.
func (c *conn) endReply(parseErr error, now time.Duration) {
	l, p := c.loop, c.pool
	r := c.sent.At(0)
	stream := l.streams[r.Stream]
	closes := c.parser.closes || stream.Closes // a server need not repeat the request's "close"

	var result loadgen.Result
	var decodeErr error
	if parseErr != nil {
		result = failed(loadgen.Malformed, parseErr.Error())
	} else {
		result, decodeErr = stream.Judge(&r.Request, &c.parser.answer)
		l.parsers.put(c.parser)
		p.answered = true
	}
	c.parser = nil
	if result.Cause == loadgen.Malformed {
		l.incidents.replyErr = cmp.Or(l.incidents.replyErr, parseErr, decodeErr)
	}
	l.reporter.Report(&r.Request, result, now)

	p.timeAnswer(c, r.sentAt, now)
	p.answeredAt, p.newestAnswered = now, max(p.newestAnswered, r.sentAt)
	c.sent.Pop()
	p.inFlight--
	switch {
	case parseErr != nil:
		c.fail(failed(loadgen.Reset, connectionClosed), now)
	case closes:
		// By RFC 9112, section 9.6, the server processes nothing after this.
		for i := range c.sent.Len() {
			p.resend(&p.waiting, c.sent.At(i), &l.incidents.resentBehindClose, now)
		}
		c.close()
	default:
		c.kept, c.answeredAt = true, now
		p.keptOpen++
	}
}

// onReadError closes the connection, and decides what becomes of the requests on it.
func (c *conn) onReadError(err error) {
	now := c.loop.reporter.Now()
	switch {
	case c.parser != nil && errors.Is(err, io.EOF):
		c.endReply(c.parser.finish(), now)
	case c.sent.Len() == 0:
		c.pool.closedIdle()
	case c.parser == nil && isClosure(err):
		c.closedByServer(err, now)
	}
	if !c.closed {
		c.fail(failed(loadgen.Reset, readFailure(err)), now)
	}
}

// fail closes the connection, and gives the requests on it this result.
func (c *conn) fail(result loadgen.Result, now time.Duration) {
	for i := range c.sent.Len() {
		c.loop.reporter.Report(&c.sent.At(i).Request, result, now)
	}
	c.close()
}

// hangUp closes the connection on requests that are overdue. They get no result: the recorder finds them timed out,
// or the pacer has handed out their next attempt.
func (c *conn) hangUp() {
	c.socket.resetOnClose()
	c.close()
}

// close removes the connection from its pool, and forgets the requests on it.
func (c *conn) close() {
	p := c.pool
	last := p.conns[len(p.conns)-1]
	p.conns[c.index], last.index = last, c.index
	p.conns = p.conns[:len(p.conns)-1]
	p.inFlight -= c.sent.Len()
	if c.core {
		p.core--
	}
	c.closed, c.sent, c.parser = true, fifo.Queue[sentRequest]{}, nil
	c.socket.close()
}
