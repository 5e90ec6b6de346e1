package chaos

import "context"

// Freeze sends a server SIGSTOP. Unlike a network fault, it also silences the
// server towards its Sentinels, replica and fellow shards.
type Freeze struct{}

// Check has nothing to reject.
func (Freeze) Check() error { return nil }

func (Freeze) describe(subject string) traits {
	return traits{label: subject + " frozen", needs: needsProcess, onSentinels: true}
}

func (Freeze) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	n, err := fc.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	return n.changeState(ctx, func() { n.freezes++ }, func() { n.freezes-- })
}
