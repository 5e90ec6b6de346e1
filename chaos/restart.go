package chaos

import (
	"context"
	"errors"
)

// Restart stops the service for the step's `for`, or for no time without one,
// and starts it with its local caches cold. It lasts until the service is back.
type Restart struct{}

var _ fault = (*Restart)(nil)

func (*Restart) describe(string) traits { return traits{label: "Service restarted"} }

func (*Restart) refuse(can Abilities) error {
	if !can.Reference && !can.Restart {
		return errors.New("cachedrill restarts only a service that it started; set target.command, or use exec")
	}
	return nil
}

func (*Restart) apply(ctx context.Context, s scene) (lift, error) {
	return nil, s.rig.Service.Restart(ctx, s.For)
}
