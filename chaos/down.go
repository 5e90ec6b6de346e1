package chaos

import (
	"context"

	"github.com/cachedrill/cachedrill/chaos/proxy"
)

// Down closes a server's connections and refuses new ones. The server itself
// runs on, so its data survives.
type Down struct{}

// Check has nothing to reject.
func (Down) Check() error { return nil }

func (Down) describe(subject string) traits {
	return traits{label: subject + " cut off", needs: needsProxy}
}

func (Down) apply(_ context.Context, fc faultContext) (undoFunc, error) {
	return fc.onProxies((*proxy.Proxy).Cut)
}
