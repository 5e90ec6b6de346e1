package chaos

import "context"

// Reset ends every open connection with a TCP reset. With a `for`, it also
// resets each new one as soon as its client sends anything, or at once if it
// is to the database, whose clients may wait to be greeted.
type Reset struct{}

var _ fault = (*Reset)(nil)

func (*Reset) describe(subject string) traits {
	return traits{label: subject + " connections reset", needs: needsProxy}
}

func (*Reset) apply(ctx context.Context, s scene) (lift, error) {
	undo, err := s.onProxies(func(p *Proxy) func() error {
		defer p.resetAll()
		return effect{reset: s.For > 0}.impose(p)
	})
	if err != nil || s.For > 0 {
		return undo, err
	}
	return nil, undo(ctx)
}
