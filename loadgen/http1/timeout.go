package http1

import (
	"time"

	"github.com/cachedrill/cachedrill/loadgen/endpoint"
)

// This file holds what becomes of a connection whose request has timed out.
//
// A real client hangs up, and many services then cancel the request's work: a
// cache fill that is slower than the timeout never completes. A client that kept
// waiting would let the fill finish, and report a service healthy that is not.
//
// Each hang-up costs a new connection. Three things keep that from using up ports
// or making the generator late:
//
//   - The connection is reset, so its port is free at once and not in TIME_WAIT.
//   - A request that waited for a connection is given that time again before the
//     hang-up; see sentRequest.hangUpAt.
//   - Closed connections are replaced at a bounded rate; see capacity.

const (
	// sweepEvery is the longest time between checks for overdue requests.
	sweepEvery = 10 * time.Millisecond
	// shortestSweepGap lets one check hang up on many requests.
	shortestSweepGap = time.Millisecond
	// sweepGapPerConn keeps the checks of a huge pool to a few percent of the loop's time.
	sweepGapPerConn = 500 * time.Nanosecond
	// hangUpsPerSweep bounds how long one check keeps requests from being sent.
	hangUpsPerSweep = 64

	// How often a connection that was hung up is replaced, at most. Faster, the work
	// of connecting would take the core that sends the load.
	redialGap       = time.Second / 5000
	secureRedialGap = time.Second / 1000
)

// hangUpAt is when the server has had the request for as long as a client waits.
//
// That is later than its deadline by the time that it waited for a connection. A
// real client would have had one of its own. And at the cap, every request is
// sent just before its deadline: hanging up then would cost a connection for
// each, and not even a healthy service could answer soon enough to end that.
func (r *sentRequest) hangUpAt() time.Duration { return r.Deadline + r.sentAt - r.queuedAt }

// sweep closes the connections of overdue requests, and says when to call it again.
func (p *pool) sweep(now time.Duration) (next time.Duration) {
	p.makeRoomForUnused(now)
	if p.loop.settings.OnTimeout == endpoint.Wait {
		p.closeLost(now)
		return now + sweepEvery
	}
	next = p.hangUpOverdue(now)
	gap := max(shortestSweepGap, time.Duration(len(p.conns))*sweepGapPerConn)
	return min(max(next, now+gap), now+sweepEvery)
}

// hangUpOverdue returns when the next connection will be overdue.
func (p *pool) hangUpOverdue(now time.Duration) (next time.Duration) {
	next, quota := never, hangUpsPerSweep
	for i := len(p.conns) - 1; i >= 0; i-- { // closing one moves the last into its place
		c := p.conns[i]
		switch {
		case c.sent.Len() == 0:
		case c.hangUpAt >= now || quota == 0:
			next = min(next, c.hangUpAt)
		default:
			c.hangUp()
			p.redialsUntil = max(p.redialsUntil, now) + p.redialGap()
			quota--
		}
	}
	return next
}

func (p *pool) redialGap() time.Duration {
	if p.origin.Secure {
		return secureRedialGap
	}
	return redialGap
}

// capacity is how many connections the pool may have now. It is the cap, less one
// for each hang-up that may not be replaced yet. With the default
// cap and timeout, that is never more than a few.
func (p *pool) capacity(now time.Duration) int {
	withheld := int(max(p.redialsUntil-now, 0) / p.redialGap())
	if 2*withheld > p.loop.maxConns {
		p.loop.incidents.redialsLimited = true
	}
	return p.loop.maxConns - withheld
}

// closeLost closes connections whose requests are overdue and seem lost.
//
// An overdue request is left alone while the pool is not crowded, or
// while the target is still working through older ones: its answer counts as
// completed, and shows the rate that an overloaded target really serves.
func (p *pool) closeLost(now time.Duration) {
	timeout := p.loop.plan.Timeout
	crowded := p.waiting.Len() > 0 || 2*(len(p.conns)-p.idle()) > p.loop.maxConns
	quota := max(16, p.loop.maxConns/32) // redialling a whole pool at once would show as lag
	for i := len(p.conns) - 1; i >= 0 && quota > 0; i-- {
		c := p.conns[i]
		if c.sent.Len() == 0 || c.sent.At(c.sent.Len()-1).Deadline >= now {
			continue
		}
		sent := c.sent.At(0).sentAt
		lost := p.newestAnswered > sent+timeout/2 || now-max(p.answeredAt, sent) > timeout
		if lost && (crowded || now-sent > 10*timeout) {
			c.hangUp()
			quota--
		}
	}
}
