package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/chaos/proxy"
)

// Latency delays a server's replies.
type Latency struct {
	Latency time.Duration `yaml:"latency" required:"true" min:"1us" max:"1h" doc:"The delay added to each reply."`
	Jitter  time.Duration `yaml:"jitter" max:"1h" doc:"Each delay is drawn evenly from latency minus this to latency plus this."`
}

// Check keeps the mean delay at what was asked.
func (l Latency) Check() error {
	if l.Jitter > l.Latency {
		return errors.New("jitter is more than latency, and a delay cannot be negative")
	}
	return nil
}

func (l Latency) describe(subject string) traits {
	return traits{label: fmt.Sprintf("%s +%s", subject, l.Latency), needs: needsProxy}
}

func (l Latency) apply(_ context.Context, fc faultContext) (undoFunc, error) {
	return fc.onProxies(proxy.Impairment{Delay: l.Latency, Jitter: l.Jitter, Seed: fc.seed}.Apply)
}
