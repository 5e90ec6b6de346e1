package chaos

import "context"

// Freeze sends a server SIGSTOP. Unlike a network fault, it also silences the
// server towards its Sentinels, replica and fellow shards.
type Freeze struct{}

var _ fault = (*Freeze)(nil)

func (*Freeze) describe(subject string) traits {
	return traits{label: subject + " frozen", needs: needsProcess}
}

func (*Freeze) apply(ctx context.Context, s scene) (lift, error) {
	n, err := s.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	return n.demand(ctx, func() { n.freezes++ }, func() { n.freezes-- })
}
