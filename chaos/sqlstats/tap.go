package sqlstats

import "github.com/cachedrill/cachedrill/record"

// A Tap is shown each read and write as it is sent. Identity is a hash of its text and parameters.
// It must be quick, and may be called from several goroutines at once.
type Tap func(text string, kind record.StatementKind, identity uint64) Follower

// A Follower follows one query to its end. Either function may be nil.
type Follower struct {
	// Hold is called when the next bytes come from the server, which has then run the query.
	// The client gets nothing on that connection until Hold returns.
	Hold     func()
	Finished func(Outcome)
}

// SetTap shows all later queries to tap.
func (s *Stats) SetTap(tap Tap) { s.tap.Store(&tap) }

func (c *Conn) showToTap(q *Query) {
	tap := c.stats.tap.Load()
	if tap == nil || q.Kind == record.OtherStatement {
		return
	}
	follower := (*tap)(q.Text.Value(), q.Kind, q.identity)
	q.finished = follower.Finished
	if follower.Hold != nil {
		c.hold = follower.Hold
	}
}

// TakeHold returns the Hold that is owed before the server's next bytes are passed on, or nil.
func (c *Conn) TakeHold() func() {
	hold := c.hold
	c.hold = nil
	return hold
}
