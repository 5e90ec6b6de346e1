package sqlstats

import (
	"time"

	"github.com/cachedrill/cachedrill/chaos/sqltext"
)

// Counting reads is not enough to notice a database that has stopped answering. A client with no
// timeout waits for ever, so nothing ends. And many never get as far as a read: they wait for their
// login, or for a BEGIN or a ping. So each connection also says whether the server owes it any answer.
// One that has waited long is overdue, and one that ends while it waits is an error.

// overdueAfter is far above a healthy query's time, so that one which is merely in flight is not overdue.
const overdueAfter = time.Second

// notWaiting is the waitingSince of a connection that is owed nothing.
const notWaiting = -1

// Overdue counts the connections that have waited for one answer for more than a second.
func (s *Stats) Overdue() (overdue int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		if c.isOverdue() {
			overdue++
		}
	}
	return overdue
}

// ExpectsGreeting reports whether the server is known to speak first, so that a new connection waits from its start.
func (s *Stats) ExpectsGreeting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dialect == sqltext.MySQL
}

// SetWaiting says whether the server owes the client an answer.
func (c *Conn) SetWaiting(waiting bool) {
	switch {
	case !waiting:
		c.waitingSince.Store(notWaiting)
	case c.waitingSince.Load() == notWaiting:
		c.waitingSince.Store(int64(time.Since(c.stats.start)))
	}
}

func (c *Conn) isWaiting() bool { return c.waitingSince.Load() != notWaiting }

func (c *Conn) isOverdue() bool {
	since := time.Duration(c.waitingSince.Load())
	return since != notWaiting && time.Since(c.stats.start)-since > overdueAfter
}

// Fail says that the connection has failed its client: it was refused, or ends with an answer owed.
func (c *Conn) Fail() { c.failed = true }

// Close counts a connection that failed as one error, unless the reads that ended with it are errors already.
func (c *Conn) Close() {
	failed := c.failed || c.isOverdue()
	c.stats.mu.Lock()
	defer c.stats.mu.Unlock()
	delete(c.stats.conns, c)
	_, isStraggler := c.stats.stragglers.conns[c]
	delete(c.stats.stragglers.conns, c)
	if failed && !c.lostRead && !c.gaveUp {
		c.stats.countError(isStraggler)
	}
}
