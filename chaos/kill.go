package chaos

import "context"

// Kill sends a server SIGKILL. Lifting it starts the server again with
// whatever it had on disk: nothing, for a Redis without AOF.
type Kill struct{}

var _ fault = (*Kill)(nil)

func (*Kill) describe(subject string) traits {
	return traits{label: subject + " killed", needs: needsOwnership}
}

func (*Kill) apply(ctx context.Context, s scene) (lift, error) {
	n, err := s.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	return n.demand(ctx, func() { n.kills++ }, func() { n.kills-- })
}
