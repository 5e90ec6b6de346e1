package chaos

import "context"

// Down closes a server's connections and refuses new ones. The server itself
// runs on, so its data survives.
type Down struct{}

var _ fault = (*Down)(nil)

func (*Down) describe(subject string) traits {
	return traits{label: subject + " cut off", needs: needsProxy}
}

func (*Down) apply(_ context.Context, s scene) (lift, error) {
	return s.onProxies((*Proxy).cut)
}
