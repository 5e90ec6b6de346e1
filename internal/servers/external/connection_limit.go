package external

import "fmt"

// A connectionLimit is one of a server's limits on connections, and their use.
type connectionLimit struct {
	name         string // of the server's setting
	limit, inUse int
}

// headroom is what we leave free for the server's other clients: a tenth, rounded up.
func (c connectionLimit) headroom() int { return (c.limit + 9) / 10 }

// spare is how many more connections we may open.
func (c connectionLimit) spare() int { return max(c.limit-c.inUse-c.headroom(), 0) }

// nearlyFull reports that half of the headroom has gone too.
func (c connectionLimit) nearlyFull() bool { return 2*(c.limit-c.inUse) < c.headroom() }

func (c connectionLimit) describe() string {
	return fmt.Sprintf("can spare %d (%s is %d, with %d in use and %d left free for others)",
		c.spare(), c.name, c.limit, c.inUse, c.headroom())
}
