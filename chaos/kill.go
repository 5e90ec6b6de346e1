package chaos

import "context"

// Kill sends a server SIGKILL. Undoing it starts the server again with
// whatever it had on disk: nothing, for a Redis without AOF.
type Kill struct{}

// Check has nothing to reject.
func (Kill) Check() error { return nil }

func (Kill) describe(subject string) traits {
	return traits{label: subject + " killed", needs: needsOwnership, onSentinels: true}
}

func (Kill) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	n, err := fc.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	return n.changeState(ctx, func() { n.kills++ }, func() { n.kills-- })
}
