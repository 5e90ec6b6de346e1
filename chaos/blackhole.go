package chaos

import "context"

// Blackhole lets nothing through in either direction, and closes nothing. As
// with TCP across a broken network, a connection that waits loses no data.
type Blackhole struct{}

var _ fault = (*Blackhole)(nil)

func (*Blackhole) describe(subject string) traits {
	return traits{label: subject + " black hole", needs: needsProxy}
}

func (*Blackhole) apply(_ context.Context, s scene) (lift, error) {
	return s.onProxies(effect{hold: true}.impose)
}
