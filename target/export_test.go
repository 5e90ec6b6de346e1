package target

import "time"

// A RequestContext lets the external tests serve requests as a worker does.
type RequestContext = requestContext

func (c *requestContext) Reset(deadline time.Time) { c.reset(deadline) }

func (c *requestContext) HasTimer() bool { return c.timer != nil }
