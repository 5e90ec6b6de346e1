package chaos

import (
	"context"

	"github.com/cachedrill/cachedrill/chaos/proxy"
)

// Reset ends every open connection with a TCP reset. With a `for`, it also
// resets each new one as soon as its client sends anything, or at once if it
// is to the database, whose clients may wait to be greeted.
type Reset struct{}

// Check has nothing to reject.
func (Reset) Check() error { return nil }

func (Reset) describe(subject string) traits {
	return traits{label: subject + " connections reset", needs: needsProxy}
}

func (Reset) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	undo, err := fc.onProxies(func(p *proxy.Proxy) func() error {
		undo := proxy.Impairment{Reset: fc.For > 0}.Apply(p) // first, so that no new connection slips through
		p.ResetAll()
		return undo
	})
	if err != nil || fc.For > 0 {
		return undo, err
	}
	return nil, undo(ctx)
}
