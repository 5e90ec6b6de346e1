package chaos

import (
	"context"
	"fmt"
)

// Flush empties Redis: every shard, unless one node is named.
type Flush struct{}

var _ fault = (*Flush)(nil)

func (*Flush) describe(subject string) traits {
	return traits{label: subject + " flushed", needs: needsOwnership, instant: true}
}

func (*Flush) apply(ctx context.Context, s scene) (lift, error) {
	first, err := s.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	nodes := []*Node{first}
	if s.Node == "" && s.rig.Sentinel == nil {
		nodes = s.rig.Redis
	}
	for _, n := range nodes {
		// ASYNC, so that the fault is the loss of the keys and not a stall too.
		if err := n.Client.FlushAllAsync(ctx).Err(); err != nil {
			return nil, fmt.Errorf("flushing %s: %w", n.Name, err)
		}
	}
	return nil, nil
}
