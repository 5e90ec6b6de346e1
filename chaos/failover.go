package chaos

import (
	"context"
	"errors"
)

// Failover has the Sentinels promote the replica while the primary is well,
// as before maintenance. It lasts until they announce the new primary.
type Failover struct{}

// Check has nothing to reject.
func (Failover) Check() error { return nil }

func (Failover) describe(subject string) traits {
	return traits{label: subject + " failover", needs: needsSentinels, once: true}
}

func (Failover) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	if fc.targets.Sentinel == nil {
		return nil, errors.New("there are no Sentinels")
	}
	return nil, fc.targets.Sentinel.Failover(ctx)
}
