package http1

import (
	"errors"
	"io"
	"net/http"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/internal/fifo"
	"github.com/cachedrill/cachedrill/loadgen"
)

// This file holds what becomes of a request whose connection the server closes.
//
// A server may close a kept connection at any time, as it does when it reloads or
// the connection has been idle too long. A request that is on its way just then
// is lost through no fault of the service, and real clients send it again if its
// method is idempotent (RFC 9112, section 9.3.1).
//
// A server that crashes on a request closes the connection too, and resends must
// not hide that. So a request is resent only on a new connection, where a second
// close is a failure. And one such failure shows that this server drops requests
// for reasons other than keep-alive; from then on, a request is resent only if
// TCP proves that the server had closed before it arrived.
//
// A rare crash seldom comes twice in a row, so there is a second sign. A server
// that reloads or times out connections closes idle ones too. One that closes only
// those with a request on them, while others lie idle, is dropping requests.

// maxCoincidence is the longest odds, to one, at which closes that all met a request
// are still put down to chance. With one of 32 connections busy, it allows two in a row.
const maxCoincidence = 10_000

// defaultRaceWindow is how soon after a request a close may still have crossed it
// on the way: a long round trip. A later close is the server giving up on it.
const defaultRaceWindow = 250 * time.Millisecond

// A closure is how the server ended a connection, before any byte of a reply.
type closure struct {
	kept   bool // the connection had answered before, or had lain idle
	prompt bool // it came within the race window
	// crossed says that the server's FIN did not acknowledge the request, so the
	// server cannot have read it. A proxy's acknowledgement hides this, as does a reset.
	crossed bool
}

// mayResend decides whether a closure was a race with an idempotent request.
func (p *pool) mayResend(c closure) bool {
	switch {
	case !c.kept:
		return false
	case c.crossed:
		return true
	}
	return c.prompt && p.answered && !p.dropsRequests && p.coincidence <= maxCoincidence
}

// closedByServer resends the requests in flight if that is safe, and fails the rest.
func (c *conn) closedByServer(err error, now time.Duration) {
	p := c.pool
	how := closure{
		kept:    c.kept,
		prompt:  now-max(c.sent.At(0).sentAt, c.answeredAt) <= p.loop.raceWindow,
		crossed: errors.Is(err, io.EOF) && c.sent.Len() == 1 && c.socket.unacknowledged(),
	}
	if !how.kept && how.prompt && !how.crossed {
		p.dropsRequests = true
	}
	total := &c.loop.incidents.resentMaybeRead
	if how.crossed {
		p.closedIdle()
		total = &c.loop.incidents.resentUnread
	} else {
		p.closedBusy()
	}
	wasRace := p.mayResend(how)
	for i := range c.sent.Len() {
		r := c.sent.At(i)
		method := c.loop.streams[r.Stream].Method(&r.Request)
		if wasRace && isIdempotent(method) {
			p.resend(&p.resends, r, total, now)
			continue
		}
		reason := p.blameProtocol(readFailure(err))
		c.loop.reporter.Report(&r.Request, failed(loadgen.Reset, reason), now)
	}
	c.close()
}

// closedIdle notes that the server closed a connection on which it had no request.
func (p *pool) closedIdle() { p.coincidence = 1 }

// closedBusy notes that the server closed a connection with a request on it. The
// fewer connections are busy, the longer the odds that it picked one by chance.
func (p *pool) closedBusy() {
	busy := min(p.inFlight, len(p.conns))
	p.coincidence *= float64(len(p.conns)) / float64(busy)
}

// resend queues a request again unless its time is up, and adds it to a total.
func (p *pool) resend(queue *fifo.Queue[queuedRequest], r *sentRequest, total *int64, now time.Duration) {
	if r.Deadline < now {
		return
	}
	queue.Push(queuedRequest{r.Request, now})
	if r.At >= 0 { // not while settling
		*total++
		p.loop.reporter.CountResend(&r.Request, now)
	}
}

// isClosure reports whether err is the other end closing or resetting the connection.
func isClosure(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// isIdempotent follows RFC 9110, section 9.2.2.
func isIdempotent(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}
