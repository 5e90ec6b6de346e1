package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

// errDisturbed stops a run whose service or server has died unasked.
var errDisturbed = errors.New("something that the run needs has died")

// ErrUndoFailed says that a fault may still be in force on a user's servers. No
// other run may follow: it would measure the fault, and play it a second time.
var ErrUndoFailed = errors.New("the undo of an exec fault failed, so the fault may still be in force")

// An activeRun is one run of one variant, from the start of its system to its end.
//
// While the load is on, four things happen at once, all timed from the same t=0:
//
//   - The generator sends requests through the system's driver. It closes each interval once
//     all its requests have an outcome, which may be a whole timeout after the interval's end.
//   - The sampler reads the system's probes at each boundary between intervals. Its readings
//     wait until the interval closes, and the completed interval then goes to the sinks.
//   - The timeline plays the faults, and tells the sinks as each starts and ends.
//   - The system watches for a service or server that dies unasked.
//
// They share one context, and there is one way to stop early: cancel it with a cause. The first
// cause decides how the run ends, and every cause also drops the runs still to come.
//
//	Cause                          The record says   Runner.Run returns
//	none: the load is over         finished          nil
//	an abort rule fires            aborted           nil
//	something dies                 a problem         nil
//	an exec fault's undo fails     a problem         ErrUndoFailed
//	the caller's context ends      interrupted       its error
//	a sink fails (a full disk)     what it could     the sink's error
//
// Whatever the cause, these hold:
//
//   - measure waits for the timeline, which lifts every fault before it returns. So no fault
//     is left in force unreported, and the system is closed only afterwards.
//   - The system's last checks come after the probes have stopped, and before it is closed.
//   - Secrets are hidden in each note, and in the errors of faults and of the system, before
//     any sink sees them.
//   - A run is recorded first and judged afterwards. The loop judges only to apply the abort
//     rules, and to decide whether to make the run again (redo.go).
type activeRun struct {
	*experiment
	system    system.System
	generator *loadgen.Generator
	driver    loadgen.Driver
	machine   []probe.Probe // of this process and this machine
	faults    []chaos.Step  // the scenario's, aimed at this run's traffic; none after the first shard
	stop      context.CancelCauseFunc

	// result is what has been recorded. Its intervals are kept only if the run may be
	// made again, since judging it then needs them.
	result  record.Run
	undoErr error
}

// measure offers the load, plays the faults and fills in a.result. It returns why the run
// was stopped early, or nil if it was not or the caller interrupted it.
func (a *activeRun) measure(interrupt context.Context) error {
	ctx, stop := context.WithCancelCause(interrupt)
	defer stop(nil)
	a.stop = stop
	t0 := a.result.At

	var background sync.WaitGroup
	var failure error
	background.Go(func() {
		failure = a.system.Watch(ctx, t0)
		if failure != nil {
			stop(errDisturbed)
		}
	})
	if len(a.faults) > 0 {
		timeline := chaos.Timeline{
			Steps: a.faults, Targets: a.system.Targets(), Output: a.output, Started: a.faultStarted, Ended: a.faultEnded,
		}
		background.Go(func() { timeline.Play(ctx, t0) })
	}
	sampler := probe.Start(ctx, append(a.system.Probes(), a.machine...), t0, a.scenario)
	a.generator.OnProgress(a.emitProvisional)
	loadErr := a.generator.Run(ctx, t0, a.driver, func(in record.Interval) {
		sampler.Fill(&in)
		a.stopOnError(emit(a.sinks, Sink.Interval, in))
		if a.mayRedo() {
			a.result.Intervals = append(a.result.Intervals, in)
		}
	})
	cause, interrupted := context.Cause(ctx), interrupt.Err() != nil
	stop(nil)
	background.Wait()
	probeNotes := sampler.Wait()

	end := &a.result.End
	end.Ending = record.Finished
	switch {
	case errors.As(cause, new(abortError)):
		end.Ending, end.Notes = record.Aborted, []string{cause.Error()}
	case errors.Is(cause, errDisturbed), errors.Is(cause, ErrUndoFailed): // each becomes a problem below
	case interrupted:
		cause = nil
		if loadErr != nil { // or else the load was over already
			end.Ending = record.Interrupted
		}
	case cause != nil: // a sink failed
		return cause
	case loadErr != nil:
		end.Problems = []string{fmt.Sprintf("The generator failed: %v.", loadErr)}
	}
	a.addRemarks(failure, a.system.Finish(interrupt), probeNotes)
	return cmp.Or(a.undoErr, cause)
}

func (a *activeRun) faultStarted(f record.Fault) { a.stopOnError(emit(a.sinks, Sink.FaultStart, f)) }

func (a *activeRun) faultEnded(f record.Fault) {
	f.Error = a.secrets.Hide(f.Error)
	a.result.Faults = append(a.result.Faults, f)
	a.stopOnError(emit(a.sinks, Sink.Fault, f))
	if f.UndoFailed {
		a.undoErr = fmt.Errorf("%w (%s: %s)", ErrUndoFailed, cmp.Or(f.Name, f.Label), f.Error)
		a.stop(ErrUndoFailed)
	}
}

func (a *activeRun) stopOnError(err error) {
	if err != nil {
		a.stop(err)
	}
}

// addRemarks adds what the generator, the system and the probes have to say of the run.
// failure is what the system's Watch returned.
func (a *activeRun) addRemarks(failure error, remarks system.Remarks, probeNotes []string) {
	end := &a.result.End
	end.Problems = append(end.Problems, a.generator.Problems()...)
	disturbances := []error{failure}
	if a.undoErr != nil {
		disturbances = append(disturbances, ErrUndoFailed)
	}
	for _, err := range append(disturbances, remarks.Problems...) {
		if err == nil {
			continue
		}
		problem := a.secrets.Hide(fmt.Sprintf("The run was disturbed: %v.", err))
		if !slices.Contains(end.Problems, problem) { // Watch and Finish may both have seen it
			end.Problems = append(end.Problems, problem)
		}
	}
	end.Notes = slices.Concat(end.Notes, remarks.Notes, a.generator.Notes(), probeNotes)
	for i, note := range end.Notes {
		end.Notes[i] = a.secrets.Hide(note)
	}
	end.Unknown, end.NotFoundURLs = remarks.Unknown, a.generator.NotFoundURLs()
	end.Sources, end.Wire = remarks.Sources, remarks.Wire.WithText(a.secrets.Hide)
}
