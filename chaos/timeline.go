package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/record"
)

const (
	// faultTimeout bounds applying a fault, and undoing one.
	faultTimeout = time.Minute
	// abandonAfter is how long a call may outlive its context before it is abandoned.
	abandonAfter = 5 * time.Second
)

// A Timeline is the faults of one run, and who is told of them.
//
// Each step has a goroutine of its own, which sleeps until its time, applies the
// fault, waits, and undoes it. Steps may therefore overlap, and it is up to what
// they act on to add them up: a Proxy, a Node and restarts each do.
//
// Invariants:
//   - No step waits for another, or for a listener. Events go through a channel
//     with room for them all, and Play's own goroutine delivers them.
//   - Every fault that was applied is undone, even if the run ended or apply failed
//     halfway. The undo gets a context that the end of the run does not cancel.
//   - Every Started is followed by one Ended, with the times that really held.
//   - Play returns even if a server never answers; see callWithDeadline.
//   - A fault that failed, or cannot have touched the service (see evidence.go),
//     has an Error, so that the run cannot pass as having withstood it.
type Timeline struct {
	Steps   []Step
	Targets *Targets
	Output  secret.OutputFilter // for what a failed exec printed
	// Started is called as each fault begins and Ended once it is over, one call
	// at a time. Either may be nil. A slow call delays no fault.
	Started, Ended func(record.Fault)
}

// Play runs the steps, timed from start, and returns when all are undone. Ending
// ctx is the end of the run: faults in force are undone, and those still to come
// are dropped.
func (t Timeline) Play(ctx context.Context, start time.Time) {
	type event struct {
		listener func(record.Fault)
		fault    record.Fault
	}
	events := make(chan event, 2*len(t.Steps))
	t.Targets.forgetStartupTraffic()
	restarts := newRestarts(t.Steps)
	var playing sync.WaitGroup
	for i, step := range t.Steps {
		fc := faultContext{
			Step: step, targets: t.Targets, output: t.Output, restarts: restarts,
			seed: t.Targets.Seed + uint64(i)<<32, end: start.Add(step.At + step.For),
		}
		playing.Go(func() {
			if !sleepUntil(ctx, start.Add(step.At)) {
				return
			}
			begun := record.Fault{Kind: fc.Kind(), Name: fc.Name, Label: fc.Label(), Planned: fc.At, At: time.Since(start)}
			events <- event{t.Started, begun}
			events <- event{t.Ended, fc.play(ctx, start, begun)}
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

// play applies the fault, waits, undoes it, and completes its record.
func (fc faultContext) play(ctx context.Context, start time.Time, result record.Fault) record.Fault {
	f, _ := fc.chosen()
	traits := fc.traits()
	timeout := faultTimeout + traits.extraTime
	fc.finalLabel = new(atomic.Pointer[string])

	// Some faults do their work in apply, for the whole of their `for`.
	undo, err := callWithDeadline(ctx, timeout+fc.For, func(ctx context.Context) (undoFunc, error) {
		return f.apply(ctx, fc)
	})
	stopWatching, checkNoBypass := fc.watchForBypass(ctx)
	var problems []string
	switch {
	case errors.Is(err, context.Canceled) && ctx.Err() != nil: // the run ended first
	case err != nil:
		problems = append(problems, "could not be applied: "+err.Error())
	case undo != nil && fc.For > 0:
		sleepUntil(ctx, fc.end)
	case undo != nil:
		<-ctx.Done()
	}
	stopWatching()
	if undo != nil {
		_, err := callWithDeadline(context.WithoutCancel(ctx), timeout, func(ctx context.Context) (undoFunc, error) {
			return nil, undo(ctx)
		})
		if errors.As(err, new(missedError)) {
			problems = append(problems, err.Error())
		} else if err != nil {
			problems = append(problems, "could not be lifted: "+err.Error())
			result.UndoFailed = traits.outlastsRun
		}
	}

	if label := fc.finalLabel.Load(); label != nil {
		result.Label = *label
	}
	result.Until = time.Since(start)
	if traits.instant {
		result.Until = result.At
	}
	if problems == nil {
		fc.awaitEvidence(ctx)
		err := fc.checkHit()
		if err == nil {
			err = checkNoBypass()
		}
		if err != nil {
			problems = append(problems, err.Error())
		}
	}
	result.Error = strings.Join(problems, "; ")
	return result
}

// callWithDeadline returns even if call ignores its context, so that the run's
// result is kept whatever a server does. If an abandoned call does apply its fault
// in the end, that is undone at once.
func callWithDeadline(
	ctx context.Context, timeout time.Duration, call func(context.Context) (undoFunc, error),
) (undoFunc, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type result struct {
		undo undoFunc
		err  error
	}
	// results has no buffer, so either the caller gets the undo or the goroutine runs it.
	results, abandoned := make(chan result), make(chan struct{})
	began := time.Now()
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
	case <-time.After(abandonAfter):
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
