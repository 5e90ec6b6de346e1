package loadgen

import (
	"slices"
	"time"
)

// This file keeps spare connections from failing a server that has few workers.
//
// A spare is a connection that was opened before any request needed it, to reach
// min_connections. Some servers give each connection a worker for as long as it
// stays open. Once all the workers are taken, a spare waits in the server's queue,
// and its first request would time out because of connections that we hold idle.
//
// So when that request is unusually slow, the pool closes one idle connection. If
// the answer follows at once, the spare was waiting for that worker. After a few
// such spares in a row, the core is cut to the size that the server can serve.

const (
	// A spare's first answer is unusually slow after both of these.
	leastSpareWait   = 20 * time.Millisecond
	spareWaitAnswers = 4 // times the usual answer time
	// starvedSparesInARow is enough to rule out requests that were slow by chance.
	starvedSparesInARow = 3
)

// spareTrials is what a pool knows of its spare connections.
type spareTrials struct {
	untried     []*conn       // those that have yet to answer; may hold others until the next sweep
	usualAnswer time.Duration // a moving average over the connections that have answered before
	starved     int           // how many in a row were answered only once room was made
}

// hasAnswered is false for a connection that the server may not have accepted yet.
func (c *conn) hasAnswered() bool { return c.answeredAt != -never }

// makeRoomForSpares closes one idle connection for each spare that is unusually slow.
func (p *pool) makeRoomForSpares(now time.Duration) {
	p.spares.untried = slices.DeleteFunc(p.spares.untried, func(c *conn) bool { return c.closed || c.hasAnswered() })
	longest := max(leastSpareWait, spareWaitAnswers*p.spares.usualAnswer)
	longest = min(longest, p.g.plan.Timeout/2)
	for _, spare := range p.spares.untried {
		if spare.sent.Len() == 0 || spare.madeRoom || now-spare.sent.At(0).sent < longest {
			continue
		}
		idle := slices.IndexFunc(p.conns, func(c *conn) bool { return c.hasAnswered() && c.sent.Len() == 0 })
		if idle < 0 {
			return
		}
		p.conns[idle].close()
		spare.madeRoom, spare.madeRoomAt = true, now
	}
}

// timeAnswer is told of each answer, before the connection counts as having answered.
func (p *pool) timeAnswer(c *conn, sent, now time.Duration) {
	s := &p.spares
	if c.hasAnswered() || s.usualAnswer == 0 {
		const weight = 8
		s.usualAnswer += (now - sent - s.usualAnswer) / weight
	}
	if c.hasAnswered() {
		return
	}
	followedAtOnce := c.madeRoom && now-c.madeRoomAt < leastSpareWait/2+2*s.usualAnswer
	if !followedAtOnce {
		s.starved = 0
		return
	}
	s.starved++
	if s.starved == starvedSparesInARow && p.coreSize == p.minConns {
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
