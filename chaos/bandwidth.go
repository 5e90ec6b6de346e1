package chaos

import (
	"context"
	"fmt"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/units"
)

// Bandwidth throttles a server's replies, on each connection separately.
type Bandwidth struct {
	PerSecond units.Size `yaml:"per_second" required:"true" min:"1B" max:"100GB" doc:"The bytes that each connection may receive in a second."`
}

// Check has nothing to reject.
func (Bandwidth) Check() error { return nil }

func (b Bandwidth) describe(subject string) traits {
	return traits{label: fmt.Sprintf("%s at %s/s", subject, b.PerSecond), needs: needsProxy}
}

func (b Bandwidth) apply(_ context.Context, fc faultContext) (undoFunc, error) {
	return fc.onProxies(proxy.Impairment{BytesPerSecond: int64(b.PerSecond)}.Apply)
}
