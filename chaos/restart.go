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
type Restart struct{}

// Check has nothing to reject.
func (Restart) Check() error { return nil }

func (r Restart) describe(string) traits {
	// The service has its own limits on stopping and starting, so any run's length is allowed.
	return traits{label: "Service restarted", extraTime: 24 * time.Hour, supportedBy: r.supportedBy}
}

func (Restart) supportedBy(can Abilities) error {
	if !can.Restart {
		return errors.New("cachedrill restarts only a service that it started; set target.command, or use exec")
	}
	return nil
}

func (Restart) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	shared := fc.restarts
	select {
	case shared.turn <- struct{}{}:
		defer func() { <-shared.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// The step that had its turn before may have kept the service down for this one too.
	if shared.backAt.Before(fc.end) {
		forOthers := shared.downUntil(fc.Step) - (fc.At + fc.For)
		down := time.Until(fc.end) + forOthers
		shared.err = fc.targets.Service.Restart(ctx, max(down, 0))
		shared.backAt = time.Now()
	}
	return nil, shared.err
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
