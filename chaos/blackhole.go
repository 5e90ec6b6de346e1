package chaos

import (
	"context"

	"github.com/cachedrill/cachedrill/chaos/proxy"
)

// Blackhole lets nothing through in either direction, and closes nothing. As
// with TCP across a broken network, a connection that waits loses no data.
type Blackhole struct{}

// Check has nothing to reject.
func (Blackhole) Check() error { return nil }

func (Blackhole) describe(subject string) traits {
	return traits{label: subject + " black hole", needs: needsProxy}
}

func (Blackhole) apply(_ context.Context, fc faultContext) (undoFunc, error) {
	return fc.onProxies(proxy.Impairment{Hold: true}.Apply)
}
