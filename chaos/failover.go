package chaos

import (
	"context"
	"errors"
)

// Failover promotes a replica while its primary is well, as before maintenance: through
// the Sentinels, or in the first shard of a Cluster. It lasts until the new primary is announced.
type Failover struct{}

// Check has nothing to reject.
func (Failover) Check() error { return nil }

func (Failover) describe(subject string) traits {
	return traits{label: subject + " failover", needs: needsReplica, once: true}
}

func (Failover) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	switch {
	case fc.targets.Shards != nil:
		return nil, fc.targets.Shards.Failover(ctx)
	case fc.targets.Sentinel != nil:
		return nil, fc.targets.Sentinel.Failover(ctx)
	}
	return nil, errors.New("there is no replica to promote")
}
