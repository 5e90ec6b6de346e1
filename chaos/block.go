package chaos

import (
	"context"
	"fmt"
	"time"
)

// Block runs KEYS * on a node, which serves nobody else meanwhile: once, or
// again and again for as long as the step's `for`.
type Block struct {
	Every time.Duration `yaml:"every" max:"1h" doc:"The time from one KEYS * to the next. Without this they run back to back."`
}

// Check has nothing to reject.
func (Block) Check() error { return nil }

func (Block) describe(subject string) traits {
	return traits{label: "KEYS * on " + subject, needs: needsProcess}
}

func (b Block) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	n, err := fc.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	// The node is not held while KEYS * runs, since that would make a kill or a freeze late.
	if err := n.checkRunning(); err != nil {
		return nil, fmt.Errorf("running KEYS * on %s: %w", n.Name, err)
	}
	for {
		next := time.Now().Add(b.Every)
		if _, err := n.command(ctx, "KEYS", "*"); err != nil && ctx.Err() == nil {
			return nil, fmt.Errorf("running KEYS * on %s: %w", n.Name, err)
		}
		if !next.Before(fc.end) {
			sleepUntil(ctx, fc.end)
			return nil, ctx.Err()
		}
		sleepUntil(ctx, next)
		if ctx.Err() != nil || time.Now().After(fc.end) {
			return nil, ctx.Err()
		}
	}
}
