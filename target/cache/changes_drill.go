package cache

import (
	"context"
	"fmt"
	"math"
)

// LoseMessages makes each instance drop that share of the Pub/Sub messages that reach it, until the next call.
// It is a drill, and not for copying.
func (g *Group) LoseMessages(_ context.Context, share float64) error {
	if share < 0 || share > 1 {
		return fmt.Errorf("the share of messages to lose is %v, which is not between 0 and 1", share)
	}
	g.messageLoss.Store(math.Float64bits(share))
	return nil
}

func (g *Group) losesMessage() bool {
	share := math.Float64frombits(g.messageLoss.Load())
	return share > 0 && g.rng.Float64() < share
}
