package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// startMargin is the time allowed between the end of a run's setup and its first request.
const startMargin = 20 * time.Millisecond

// Run runs a prepared scenario's variants, interleaved over the repeats, and
// appends what happens to a raw record in dir. It returns that record, even
// with an error or after ctx ended, unless nothing was recorded.
func (r *Runner) Run(ctx context.Context, s *scenarios.Scenario, dir string) (*record.Record, error) {
	if len(s.Audit) > 0 { // it has no expectations, so plain load would seem to pass
		err := errors.New("names checks in place of a timeline, so only cachedrill run and cachedrill audit take it")
		return nil, system.AsInputError(s.Variants[0].ErrorAt(err, "audit"))
	}
	if err := record.Vacant(dir); err != nil {
		return nil, system.AsInputError(err)
	}
	e := &experiment{Runner: r, scenario: s, dir: dir, secrets: s.Document.Secrets(), output: s.Document.OutputFilter()}
	if r.Metrics != "" {
		exporter, err := newPrometheusSink(r.Metrics, s.Traffic)
		if err != nil {
			return nil, system.AsInputError(err)
		}
		defer exporter.close()
		e.sinks = append(e.sinks, exporter)
	}
	restoreGC := r.tuneGC(s)
	defer restoreGC()

	err := e.secrets.HideError(e.runAll(ctx))
	if ctx.Err() != nil && err != nil {
		if errors.Is(err, ErrUndoFailed) {
			r.systems.Warn(err) // an interrupted study writes no report that would say so
		}
		err = ctx.Err()
	} else if errors.As(err, new(abortError)) || errors.Is(err, errDisturbed) {
		err = nil // the record says so
	}
	if e.writer == nil {
		return nil, err
	}
	closeErr := e.writer.Close()
	rec, readErr := record.Read(dir)
	return rec, cmp.Or(err, closeErr, readErr)
}

// An experiment is all the runs of one scenario: each variant, in each repeat.
type experiment struct {
	*Runner
	scenario  *scenarios.Scenario
	dir       string
	secrets   *secret.Set
	output    secret.OutputFilter
	sinks     []Sink
	completed int // runs, not counting those that were made again

	// The header names the servers' versions, so these are made once the first system has started.
	header record.Header
	writer *record.Writer // one of the sinks
}

func (e *experiment) runAll(ctx context.Context) error {
	for repeat := range e.Repeat {
		variants := slices.Clone(e.scenario.Variants)
		if repeat%2 == 1 { // so that a drift of the machine favours no variant
			slices.Reverse(variants)
		}
		for _, v := range variants {
			if err := e.runUntilValid(ctx, v, repeat); err != nil {
				return err
			}
			e.completed++
		}
	}
	return nil
}

// runOnce makes and records one run on a fresh system, given the earlier attempts at it.
// If this one is discarded too, it returns it.
func (e *experiment) runOnce(
	ctx context.Context, v scenarios.Variant, repeat int, earlier []attempt,
) (*attempt, error) {
	plan := e.scenario.Plan(v, repeat, e.Shard)
	generator, err := loadgen.New(plan)
	if err != nil {
		return nil, system.AsInputError(err)
	}
	run := &activeRun{experiment: e, system: e.systems.System(e.scenario, v), generator: generator}
	defer run.system.Close()
	run.result.Start = record.Start{Variant: v.Name, Repeat: repeat, Seed: plan.Seed}
	if err := run.setUp(ctx, plan); err != nil {
		if e.writer != nil && ctx.Err() == nil {
			err = errors.Join(err, e.recordFailedStart(run.result.Start, err))
		}
		return nil, err
	}
	if err := emit(e.sinks, Sink.Start, run.result.Start); err != nil {
		return nil, err
	}
	err = run.measure(ctx)

	result := &run.result
	var discarded *attempt
	if err == nil && ctx.Err() == nil && e.mayRedo() {
		discarded = discardOrKeep(&e.header, result, earlier)
	}
	for _, a := range earlier {
		result.Notes = append(result.Notes, fmt.Sprintf("This run replaces one that was invalid: %s.", a.reason))
	}
	endErr := emit(e.sinks, Sink.End, result.End)
	return discarded, cmp.Or(endErr, err, ctx.Err())
}

// setUp starts the system, and chooses the run's t=0.
func (a *activeRun) setUp(ctx context.Context, plan loadgen.Plan) (err error) {
	if a.Shard.Index == 0 { // the other shards play no faults
		a.faults = a.scenario.Faults
	}
	if !a.system.Capabilities().Faults.ExpireHottest { // or else the wire chooses the keys, as they are due
		a.faults, err = aimExpiries(plan, a.faults)
		if err != nil {
			return system.AsInputError(err)
		}
	}
	info, err := a.system.Start(ctx, system.Run{
		Plan: plan, Generator: a.generator, First: a.completed == 0, Secrets: a.secrets, Output: a.output,
		GCPercent: gcPercent(a.scenario),
	})
	if err == nil && a.writer == nil {
		err = system.AsInputError(a.openSinks(info))
	}
	if err != nil {
		return err
	}
	a.driver = a.system.Driver()
	a.machine = machineProbes(info.ServicePID)
	runtime.GC() // so that one run's garbage is not the next one's pause

	loadStart := time.Now().Add(info.ArmTime + a.generator.Lead() + startMargin)
	if !a.StartAt.IsZero() { // every shard must come to the same instant
		loadStart = a.StartAt.Add(time.Duration(a.completed) * a.scenario.Slot())
	}
	a.result.At = loadStart.Add(a.scenario.Settle)
	return a.system.Arm(ctx, a.result.At)
}

// recordFailedStart says in the record why it stops here.
func (e *experiment) recordFailedStart(start record.Start, cause error) error {
	start.At = time.Now()
	problem := e.secrets.Hide(fmt.Sprintf("The run could not start: %v.", cause))
	if err := e.writer.Start(start); err != nil {
		return err
	}
	return e.writer.End(record.End{Ending: record.Finished, Problems: []string{problem}})
}

// openSinks makes the record's header, and the sinks that need it.
func (e *experiment) openSinks(info system.Info) (err error) {
	h := e.scenario.Header()
	h.Repeats, h.Shard = e.Repeat, e.Shard
	h.Environment = withMachine(info.Environment, h.Environment.Scale)
	if h.Environment.SharesMachine() {
		h.SmallerScales = e.scenario.SmallerScales()
	}
	h.Notes = append(h.Notes, info.Notes...)
	h.Inputs, err = e.scenario.InputDigests()
	if err != nil {
		return err
	}
	e.header = h
	e.writer, err = record.Create(e.dir, h)
	if err != nil {
		return err
	}
	// The record comes first, so that failing to write it outranks any other reason to stop.
	e.sinks = append([]Sink{e.writer, &abortSink{rules: e.scenario.Abort, streams: h.Streams}}, e.sinks...)
	if e.Progress != nil {
		for _, note := range info.Notes {
			fmt.Fprintln(e.Log, note)
		}
		e.sinks = append(e.sinks, e.Progress(h))
	}
	return nil
}

// withMachine adds this machine and this build to a system's account of itself.
func withMachine(env record.Environment, scale float64) record.Environment {
	env.Scale, env.OS, env.Cores = scale, runtime.GOOS+"/"+runtime.GOARCH, runtime.NumCPU()
	env.Versions["cachedrill"], env.Versions["go"] = Version(), runtime.Version()
	if info, err := cpu.Info(); err == nil && len(info) > 0 {
		env.CPU = info[0].ModelName
	}
	return env
}
