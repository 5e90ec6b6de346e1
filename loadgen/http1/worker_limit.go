package http1

import (
	"slices"
	"time"
)

// This file keeps min_connections from failing a server that has few workers.
//
// To reach min_connections, the pool opens connections before any request needs them. Some servers give each
// connection a worker for as long as it stays open. Once all the workers are taken, such an unused connection waits in
// the server's queue, and its first request would time out because of other connections that we hold idle.
//
// So when that request is unusually slow, the pool closes one idle connection. If the answer follows at once, the
// request was starved of that worker. After a few of those in a row, the core is cut to what the server can serve.

const (
	// A first answer is unusually slow after both minSlowAnswer, and slowAnswerFactor times the usual answer time.
	minSlowAnswer    = 20 * time.Millisecond
	slowAnswerFactor = 4
	// starvedInARow is enough to rule out requests that were slow by chance.
	starvedInARow = 3
)

// A workerLimitProbe holds the signs that a server has fewer workers than the pool has connections.
type workerLimitProbe struct {
	unused      []*conn       // opened ahead of need and yet to answer; may hold others until the next sweep
	usualAnswer time.Duration // a moving average over the connections that have answered before
	starved     int           // how many in a row were answered only once room was made
}

// hasAnswered is false for a connection that the server may not have accepted yet.
func (c *conn) hasAnswered() bool { return c.answeredAt != -never }

// makeRoomForUnused closes one idle connection for each unused one whose first answer is unusually slow.
func (p *pool) makeRoomForUnused(now time.Duration) {
	probe := &p.workerLimit
	probe.unused = slices.DeleteFunc(probe.unused, func(c *conn) bool { return c.closed || c.hasAnswered() })
	slow := min(max(minSlowAnswer, slowAnswerFactor*probe.usualAnswer), p.loop.plan.Timeout/2)
	for _, c := range probe.unused {
		if c.sent.Len() == 0 || c.madeRoom || now-c.sent.At(0).sentAt < slow {
			continue
		}
		idle := slices.IndexFunc(p.conns, func(other *conn) bool { return other.hasAnswered() && other.sent.Len() == 0 })
		if idle < 0 {
			return
		}
		p.conns[idle].close()
		c.madeRoom, c.madeRoomAt = true, now
	}
}

// timeAnswer is told of each answer, before the connection counts as having answered.
func (p *pool) timeAnswer(c *conn, sent, now time.Duration) {
	probe := &p.workerLimit
	if c.hasAnswered() || probe.usualAnswer == 0 {
		const weight = 8
		probe.usualAnswer += (now - sent - probe.usualAnswer) / weight
	}
	if c.hasAnswered() {
		return
	}
	followedAtOnce := c.madeRoom && now-c.madeRoomAt < minSlowAnswer/2+2*probe.usualAnswer
	if !followedAtOnce {
		probe.starved = 0
		return
	}
	probe.starved++
	if probe.starved == starvedInARow && p.coreSize == p.loop.minConns {
		p.cutCore(c)
	}
}

// cutCore limits the core to the connections that have a worker, of which served is one.
func (p *pool) cutCore(served *conn) {
	p.coreSize = 0
	for _, c := range slices.Clone(p.conns) {
		switch {
		case c == served, c.hasAnswered():
			p.coreSize++
		case c.sent.Len() == 0:
			c.close()
		}
	}
}
