package chaos

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// Restart stops the service for the step's `for`, or for no time without one,
// and starts it with its local caches cold. It lasts until the service is back.
// Restarts that overlap act as one, from the first's start to the last's end.
type Restart struct {
	all *restarts // set by the Timeline that plays it
}

var _ fault = (*Restart)(nil)

func (*Restart) describe(string) traits { return traits{label: "Service restarted"} }

func (*Restart) refuse(can Abilities) error {
	if !can.Reference && !can.Restart {
		return errors.New("cachedrill restarts only a service that it started; set target.command, or use exec")
	}
	return nil
}

func (r *Restart) apply(ctx context.Context, s scene) (lift, error) {
	select {
	case r.all.turn <- struct{}{}:
		defer func() { <-r.all.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// The step that had its turn before may have kept the service down for this one too.
	if r.all.backAt.Before(s.end) {
		down := r.all.downUntil(s.Step) - s.At - s.For + time.Until(s.end)
		r.all.err = s.rig.Service.Restart(ctx, max(down, 0))
		r.all.backAt = time.Now()
	}
	return nil, r.all.err
}

// restarts is what the service_restart steps of one timeline share.
type restarts struct {
	steps []Step // in order of time
	// turn is held by the step that is restarting the service, and guards the rest.
	turn   chan struct{}
	backAt time.Time // when the latest restart was over
	err    error     // of the latest restart
}

func newRestarts(steps []Step) *restarts {
	r := &restarts{turn: make(chan struct{}, 1)}
	for _, step := range steps {
		if step.ServiceRestart != nil {
			r.steps = append(r.steps, step)
		}
	}
	slices.SortFunc(r.steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	return r
}

// downUntil is the end of the last restart that is joined to a step by overlaps.
func (r *restarts) downUntil(step Step) time.Duration {
	until := step.At + step.For
	for _, other := range r.steps {
		if other.At <= until {
			until = max(until, other.At+other.For)
		}
	}
	return until
}
