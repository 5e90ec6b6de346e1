package sqlstats

import (
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/chaos/sqltext"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/record"
)

// MaxPending is the most requests that a reader follows on one connection while they wait for their answers.
const MaxPending = 1 << 16

// Reasons for Conn.GiveUp that apply to either protocol.
const (
	Malformed = "holds messages that the proxy cannot follow; set target.metrics.database to count at the server"
	TooMany   = "has more statements open on one connection than the proxy follows; " +
		"set target.metrics.database to count at the server"
)

// An Outcome is how a query ended.
type Outcome uint8

// The outcomes.
const (
	Answered   Outcome = iota
	NoRow              // answered with an empty result
	Refused            // answered with an error, or skipped after one
	Unanswered         // its connection ended first
	unseen             // the reader gave up first
)

func (o Outcome) succeeded() bool { return o == Answered || o == NoRow }

// A Query is one run of a statement, from when it is sent until it ends.
type Query struct {
	sqltext.Statement
	identity  uint64 // of its text and parameters
	identical int64  // how many with that identity were waiting once it was sent
	sentAt    time.Duration
}

// A Conn takes what is read from one connection. It is not safe for concurrent use.
type Conn struct {
	// Dialect is set once the protocol is known, before any statement.
	Dialect sqltext.Dialect

	stats   *Stats
	tracker *usage.Tracker
	gaveUp  bool

	waitingSince atomic.Int64 // a time.Duration since stats.start, or notWaiting
	failed       bool
	lostRead     bool   // a read was Unanswered
	hold         func() // see TakeHold
}

// NewConn returns a Conn that adds to the Stats, and tells the tracker which statements are work.
// Close must follow.
func (s *Stats) NewConn(tracker *usage.Tracker) *Conn {
	c := &Conn{stats: s, tracker: tracker}
	c.SetWaiting(false)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = struct{}{}
	return c
}

// Send counts a statement that the client has sent, with a hash of its parameters. Finish must follow.
func (c *Conn) Send(statement sqltext.Statement, parameters uint64) Query {
	c.tracker.Record(statement.Purpose)
	q := Query{Statement: statement, identity: statement.Hash ^ parameters}
	c.stats.send(&q, c.Dialect)
	c.showToTap(q)
	return q
}

// Finish counts the end of a query.
func (c *Conn) Finish(q Query, outcome Outcome) {
	if c.gaveUp {
		outcome = unseen
	}
	c.noteEnd(&q, outcome)
	c.stats.finish(&q, outcome)
}

func (c *Conn) noteEnd(q *Query, outcome Outcome) {
	c.SetWaiting(false) // a pipeline that moves is not overdue, though it may never be empty
	c.lostRead = c.lostRead || outcome == Unanswered && q.Kind == record.ReadStatement
}

// Prepare notes that the client has asked to prepare a statement. It counts only if FailToPrepare follows.
func (c *Conn) Prepare(statement sqltext.Statement) Query {
	c.tracker.Record(statement.Purpose)
	return Query{Statement: statement, sentAt: time.Since(c.stats.start)}
}

// FailToPrepare counts a query that got no further than Prepare. Many drivers prepare
// each query anew, so this is how their queries fail when the database is silent.
func (c *Conn) FailToPrepare(q Query, outcome Outcome) {
	if !c.gaveUp {
		c.noteEnd(&q, outcome)
		c.stats.failToPrepare(&q, outcome, c.Dialect)
	}
}

// EmptyCursor says that a query which was Answered with a cursor has turned out to find no row.
func (c *Conn) EmptyCursor(statement sqltext.Statement) {
	if statement.Kind == record.ReadStatement {
		c.stats.addNotFound(statement)
	}
}

// GiveUp says that the rest of the connection cannot be read. The reason is as for
// Stats.Unreadable, and quotes none of the traffic.
func (c *Conn) GiveUp(reason string) {
	c.gaveUp = true
	c.stats.setUnreadable(reason)
}

// GaveUp reports whether GiveUp was called.
func (c *Conn) GaveUp() bool { return c.gaveUp }
