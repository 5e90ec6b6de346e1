package chaos

import (
	"context"
	"fmt"
)

// Flush empties Redis: every shard, unless one node is named.
type Flush struct{}

// Check has nothing to reject.
func (Flush) Check() error { return nil }

func (Flush) describe(subject string) traits {
	return traits{label: subject + " flushed", needs: needsOwnership, instant: true}
}

func (Flush) apply(ctx context.Context, fc faultContext) (_ undoFunc, err error) {
	names := []string{fc.Node}
	if fc.Node == "" {
		names, err = fc.targets.primaries(ctx) // their replicas follow
		if err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		fc.Node = name
		n, err := fc.ownNode(ctx)
		if err != nil {
			return nil, err
		}
		err = n.whileRunning(func() error {
			// ASYNC, so that the fault is the loss of the keys and not a stall too.
			_, err := n.command(ctx, "FLUSHALL", "ASYNC")
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("flushing %s: %w", n.Name, err)
		}
	}
	return nil, nil
}
