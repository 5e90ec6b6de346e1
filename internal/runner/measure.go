package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
)

// Why a run is stopped before its end, other than by a signal or a full disk.
// Each stops the runs still to come too.
var (
	errAborted   = errors.New("an abort rule fired")
	errDisturbed = errors.New("something that the run needs has died")
)

// ErrUndoFailed says that a fault may still be in force on a user's servers. No
// other run may follow: it would measure the fault, and play it a second time.
var ErrUndoFailed = errors.New("the undo of an exec fault failed, so the fault may still be in force")

// A measurement is one run while its load is on.
type measurement struct {
	*session
	stage *stage
	stop  context.CancelCauseFunc

	// run is what has been recorded. Its intervals are kept only if it may be
	// made again, since judging it then needs them.
	run         record.Run
	abortReason string
	disturbance error // why the run cannot go on
	announceErr error
	undoErr     error
}

// measure offers the load, plays the faults and records each interval. However
// the run ends, every fault is lifted before it returns. It gives errAborted,
// errDisturbed or ErrUndoFailed with a whole run, and any other error if the record
// cannot be written.
func (s *session) measure(interrupt context.Context, st *stage, start record.Start) (record.Run, error) {
	ctx, stop := context.WithCancelCause(interrupt)
	defer stop(nil)
	m := &measurement{session: s, stage: st, stop: stop, run: record.Run{Start: start}}
	t0 := start.At

	var beside sync.WaitGroup
	beside.Go(func() { m.watchHealth(ctx) })
	if s.Shard.Index == 0 {
		beside.Go(func() { m.playFaults(ctx, t0) })
		beside.Go(func() { m.announceErr = announceDatabaseFaults(ctx, t0, s.scenario, st.rig.Service) })
	}
	samples := startSampling(ctx, append(st.probes, harnessProbe()), t0, s.scenario)
	st.generator.OnProgress(s.progress.Provisional)
	abortRules := verdict.NewWatch(s.scenario.Abort, s.header.Streams)
	driveErr := st.drive(ctx, t0, func(in record.Interval) {
		samples.fill(&in)
		m.recordInterval(in)
		reason, abort := abortRules.Add(in)
		if abort && ctx.Err() == nil {
			m.abortReason = reason
			stop(errAborted)
		}
	})
	cause, interrupted := context.Cause(ctx), interrupt.Err() != nil
	stop(nil)
	beside.Wait()
	samples.wait()

	m.run.Ending = record.Finished
	switch {
	case errors.Is(cause, errAborted):
		m.run.Ending, m.run.Notes = record.Aborted, []string{m.abortReason}
	case errors.Is(cause, errDisturbed), errors.Is(cause, ErrUndoFailed):
	case interrupted:
		cause = nil
		if driveErr != nil { // or else the load was over already
			m.run.Ending = record.Interrupted
		}
	case cause != nil:
		return m.run, cause
	case driveErr != nil:
		m.run.Problems = []string{fmt.Sprintf("The generator failed: %v.", driveErr)}
	}
	m.gatherRemarks()
	return m.run, cmp.Or(m.undoErr, cause)
}

// watchHealth stops the run when the service or a server dies unasked.
func (m *measurement) watchHealth(ctx context.Context) {
	m.disturbance = m.stage.awaitDisturbance(ctx)
	if m.disturbance != nil {
		m.stop(errDisturbed)
	}
}

func (m *measurement) playFaults(ctx context.Context, t0 time.Time) {
	chaos.Timeline{
		Steps: m.stage.faults, Targets: m.stage.rig, Output: m.stage.output,
		Started: func(f record.Fault) {
			m.stopAt(m.writer.FaultStart(f))
			m.progress.FaultStart(f)
		},
		Ended: func(f record.Fault) {
			undoFailed := chaos.UndoFailed(f)
			f.Error = m.stage.secrets.Hide(f.Error)
			m.run.Faults = append(m.run.Faults, f)
			m.stopAt(m.writer.Fault(f))
			m.progress.Fault(f)
			if undoFailed {
				m.undoErr = fmt.Errorf("%w (%s: %s)", ErrUndoFailed, cmp.Or(f.Name, f.Label), f.Error)
				m.stop(ErrUndoFailed)
			}
		},
	}.Play(ctx, t0)
}

func (m *measurement) recordInterval(in record.Interval) {
	m.stopAt(m.writer.Interval(in))
	m.progress.Interval(in)
	m.exporter.add(m.stage.variant, m.scenario.Traffic, in)
	if m.mayRedo() {
		m.run.Intervals = append(m.run.Intervals, in)
	}
}

// stopAt stops the run if the record could not be written.
func (m *measurement) stopAt(writeErr error) {
	if writeErr != nil {
		m.stop(writeErr)
	}
}

// gatherRemarks fills in what the generator and the stage have to say of the run.
func (m *measurement) gatherRemarks() {
	st, end := m.stage, &m.run.End
	disturbances := []error{m.disturbance, m.announceErr}
	if m.undoErr != nil {
		disturbances = append(disturbances, ErrUndoFailed)
	}
	for _, check := range slices.Concat(st.health, st.finalChecks) {
		disturbances = append(disturbances, check())
	}
	end.Problems = append(end.Problems, st.generator.Problems()...)
	for _, err := range disturbances {
		if err == nil {
			continue
		}
		problem := st.secrets.Hide(fmt.Sprintf("The run was disturbed: %v.", err))
		if !slices.Contains(end.Problems, problem) {
			end.Problems = append(end.Problems, problem)
		}
	}
	end.Notes = slices.Concat(end.Notes, st.notes, st.generator.Notes())
	for _, notes := range st.lateNotes {
		end.Notes = append(end.Notes, notes()...)
	}
	for i, note := range end.Notes {
		end.Notes[i] = st.secrets.Hide(note)
	}
	end.Unknown, end.NotFoundURLs = st.unknown, st.generator.NotFoundURLs()
}
