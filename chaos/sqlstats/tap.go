package sqlstats

import "github.com/cachedrill/cachedrill/record"

// A Tap is shown each read and write as it is sent. Identity is a hash of its text and parameters.
// It must be quick, and may be called from several goroutines at once.
//
// If it returns a function, that is called when the next bytes come from the server, which has then run the query.
// The client gets nothing on that connection until the function returns.
type Tap func(text string, kind record.StatementKind, identity uint64) (hold func())

// SetTap shows all later queries to tap.
func (s *Stats) SetTap(tap Tap) { s.tap.Store(&tap) }

func (c *Conn) showToTap(q Query) {
	tap := c.stats.tap.Load()
	if tap == nil || q.Kind == record.OtherStatement {
		return
	}
	if hold := (*tap)(q.Text.Value(), q.Kind, q.identity); hold != nil {
		c.hold = hold
	}
}

// TakeHold returns what a Tap wants called before the server's next bytes are passed on, or nil.
func (c *Conn) TakeHold() func() {
	hold := c.hold
	c.hold = nil
	return hold
}
