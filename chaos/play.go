package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const (
	// patience bounds applying a fault, and lifting one.
	patience = time.Minute
	// grace is how long a call may outlive its context before it is abandoned.
	grace = 5 * time.Second
)

// Play runs the steps, timed from start, and calls done, one call at a time,
// as each ends. It returns when all are lifted. Ending ctx is the end of the
// run: faults in force are lifted, and those still to come are dropped.
func Play(ctx context.Context, start time.Time, steps []Step, rig *Rig, done func(record.Fault)) {
	var (
		playing   sync.WaitGroup
		reporting sync.Mutex
	)
	for i, step := range steps {
		s := scene{Step: step, rig: rig, seed: rig.Seed + uint64(i)<<32, end: start.Add(step.At + step.For)}
		playing.Go(func() {
			if !sleepUntil(ctx, start.Add(step.At)) {
				return
			}
			f := s.play(ctx, start)
			reporting.Lock()
			defer reporting.Unlock()
			done(f)
		})
	}
	playing.Wait()
}

func (s scene) play(ctx context.Context, start time.Time) record.Fault {
	f, kind := s.chosen()
	ran := record.Fault{Kind: kind, Name: s.Name, Label: s.Label(), Planned: s.At, At: time.Since(start)}
	limit := patience
	if s.Exec != nil {
		limit += s.Exec.Timeout
	}

	undo, err := bounded(ctx, limit+s.For, func(ctx context.Context) (lift, error) { return f.apply(ctx, s) })
	var problems []string
	switch {
	case errors.Is(err, context.Canceled) && ctx.Err() != nil: // the run ended first
	case err != nil:
		problems = append(problems, "could not be applied: "+err.Error())
	case undo != nil && s.For > 0:
		sleepUntil(ctx, s.end)
	case undo != nil:
		<-ctx.Done()
	}
	if undo != nil {
		_, err := bounded(context.WithoutCancel(ctx), limit, func(ctx context.Context) (lift, error) { return nil, undo(ctx) })
		if err != nil {
			problems = append(problems, "could not be lifted: "+err.Error())
		}
	}

	ran.Until = time.Since(start)
	if s.traits().instant {
		ran.Until = ran.At
	}
	if err := s.missed(); err != nil && problems == nil {
		problems = append(problems, err.Error())
	}
	ran.Error = strings.Join(problems, "; ")
	return ran
}

// bounded returns even if call ignores its context, so that the run's result
// is kept whatever a server does.
func bounded(ctx context.Context, limit time.Duration, call func(context.Context) (lift, error)) (lift, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type result struct {
		undo lift
		err  error
	}
	results, abandoned, began := make(chan result), make(chan struct{}), time.Now()
	go func() {
		undo, err := call(ctx)
		select {
		case results <- result{undo, err}:
		case <-abandoned:
			if undo != nil {
				_ = undo(context.WithoutCancel(ctx)) // already reported as failed
			}
		}
	}()
	select {
	case r := <-results:
		return r.undo, r.err
	case <-ctx.Done():
	}
	select {
	case r := <-results:
		return r.undo, r.err
	case <-time.After(grace):
		close(abandoned)
		return nil, fmt.Errorf("no answer after %s", time.Since(began).Round(time.Second))
	}
}

// sleepUntil reports whether t came before ctx ended.
func sleepUntil(ctx context.Context, t time.Time) bool {
	select {
	case <-time.After(time.Until(t)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
