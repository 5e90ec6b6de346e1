package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/record"
)

const (
	// patience bounds applying a fault, and lifting one.
	patience = time.Minute
	// grace is how long a call may outlive its context before it is abandoned.
	grace = 5 * time.Second
	// longestRun is the most that a scenario's duration can be.
	longestRun = 24 * time.Hour
)

// A Timeline is the faults of one run, and who is told of them.
type Timeline struct {
	Steps   []Step
	Targets *Targets
	Output  secret.OutputFilter // for what a failed exec printed
	// Started is called as each fault begins and Ended once it is over, one call
	// at a time. Either may be nil. A slow call delays no fault.
	Started, Ended func(record.Fault)
}

// Play runs the steps, timed from start, and returns when all are lifted. Ending
// ctx is the end of the run: faults in force are lifted, and those still to come
// are dropped.
func (t Timeline) Play(ctx context.Context, start time.Time) {
	type event struct {
		listener func(record.Fault)
		fault    record.Fault
	}
	events := make(chan event, 2*len(t.Steps))
	t.Targets.loadBegins()
	restarts := newRestarts(t.Steps)
	var playing sync.WaitGroup
	for i, step := range t.Steps {
		s := scene{Step: t.bind(step, restarts), rig: t.Targets, seed: t.Targets.Seed + uint64(i)<<32, end: start.Add(step.At + step.For)}
		playing.Go(func() {
			if !sleepUntil(ctx, start.Add(step.At)) {
				return
			}
			begun := record.Fault{Kind: s.Kind(), Name: s.Name, Label: s.Label(), Planned: s.At, At: time.Since(start)}
			events <- event{t.Started, begun}
			events <- event{t.Ended, s.play(ctx, start, begun)}
		})
	}
	go func() {
		playing.Wait()
		close(events)
	}()
	for e := range events {
		if e.listener != nil {
			e.listener(e.fault)
		}
	}
}

// bind returns a copy of the step that has what its kind needs of this timeline.
func (t Timeline) bind(step Step, restarts *restarts) Step {
	if step.Exec != nil {
		step.Exec = new(*step.Exec)
		step.Exec.output = t.Output
	}
	if step.ServiceRestart != nil {
		step.ServiceRestart = &Restart{all: restarts}
	}
	return step
}

const notLifted = "could not be lifted: "

// UndoFailed reports whether an exec fault's undo failed. Unlike a proxy or a
// server of ours, what such a fault broke outlasts the run.
func UndoFailed(f record.Fault) bool { return f.Kind == "exec" && strings.Contains(f.Error, notLifted) }

// play applies the fault, waits, lifts it, and completes its record.
func (s scene) play(ctx context.Context, start time.Time, ran record.Fault) record.Fault {
	f, _ := s.chosen()
	limit := patience
	if s.Exec != nil {
		limit += 2 * s.Exec.Timeout // an undo that a signal cut short is run again
	}
	if s.ServiceRestart != nil {
		limit = longestRun // the service has its own limits on stopping and starting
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
			problems = append(problems, notLifted+err.Error())
		}
	}

	ran.Until = time.Since(start)
	if s.traits().instant {
		ran.Until = ran.At
	}
	if problems == nil {
		s.awaitEvidence(ctx)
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
