package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report"
	"github.com/cachedrill/cachedrill/scenarios"
)

// Run runs a prepared scenario's variants, interleaved over the repeats, and
// appends what happens to a raw record in dir. It returns that record, even
// with an error or after ctx ended, unless nothing was recorded.
func (l *Runner) Run(ctx context.Context, s *scenarios.Scenario, dir string) (*record.Record, error) {
	if err := record.Vacant(dir); err != nil {
		return nil, AsInputError(err)
	}
	session := &session{Runner: l, scenario: s, dir: dir, secrets: s.Document.Secrets(), output: s.Document.OutputFilter()}
	if l.Metrics != "" {
		var err error
		if session.exporter, err = export(l.Metrics); err != nil {
			return nil, AsInputError(err)
		}
		defer session.exporter.close()
	}
	err := session.secrets.HideError(session.runAll(ctx))
	if ctx.Err() != nil && err != nil {
		if errors.Is(err, ErrUndoFailed) {
			l.warn(err) // an interrupted study writes no report that would say so
		}
		err = ctx.Err()
	} else if errors.Is(err, errAborted) || errors.Is(err, errDisturbed) {
		err = nil // the record says so
	}
	if session.writer == nil {
		return nil, err
	}
	err = cmp.Or(err, session.writer.Close())
	rec, unread := record.Read(dir)
	return rec, cmp.Or(err, unread)
}

// A session is the runs of one scenario, and where they are recorded.
type session struct {
	*Runner
	scenario *scenarios.Scenario
	dir      string
	secrets  *secret.Set
	output   secret.OutputFilter
	header   record.Header // made, with writer, once the first servers have said what they are
	writer   *record.Writer
	progress *report.Progress
	exporter *exporter
	runs     int
}

func (s *session) runAll(ctx context.Context) error {
	if s.redisMode == servers.Embedded && s.Progress {
		s.say(s.embeddedNote(s.scenario))
	}
	for repeat := range s.Repeat {
		variants := slices.Clone(s.scenario.Variants)
		if repeat%2 == 1 { // so that a drift of the machine favours no variant
			slices.Reverse(variants)
		}
		for _, v := range variants {
			if err := s.runUntilValid(ctx, v, repeat); err != nil {
				return err
			}
			s.runs++
		}
	}
	return nil
}

// runOne makes and records one run, given the earlier attempts at it. If this one
// is discarded too, it returns it.
func (s *session) runOne(ctx context.Context, v scenarios.Variant, repeat int, earlier []attempt) (*attempt, error) {
	plan := s.scenario.Plan(v, repeat, s.Shard)
	generator, err := loadgen.New(plan)
	if err != nil {
		return nil, AsInputError(err)
	}
	st := &stage{
		variant: v.Name, expect: v.Expect, generator: generator, secrets: s.secrets, output: s.output,
		versions: map[string]string{}, sources: map[string]string{},
	}
	defer st.close()
	start := record.Start{Variant: v.Name, Repeat: repeat, Seed: plan.Seed}
	if start.At, err = s.prepare(ctx, st, v, plan); err != nil {
		if s.writer != nil && ctx.Err() == nil {
			err = errors.Join(err, s.recordFailedStart(start, err))
		}
		return nil, err
	}
	if err := s.writer.Start(start); err != nil {
		return nil, err
	}
	s.progress.Start(start)
	run, err := s.measure(ctx, st, start)
	s.progress.End(record.End{})

	var discarded *attempt
	if err == nil && ctx.Err() == nil && s.mayRedo() {
		discarded = s.discardOrKeep(&run, earlier)
	}
	for _, a := range earlier {
		run.Notes = append(run.Notes, fmt.Sprintf("This run replaces one that was invalid: %s.", a.reason))
	}
	return discarded, cmp.Or(s.writer.End(run.End), err, ctx.Err())
}

// prepare starts all that a run needs, and chooses its t=0.
func (s *session) prepare(ctx context.Context, st *stage, v scenarios.Variant, plan loadgen.Plan) (t0 time.Time, err error) {
	if s.Shard.Index == 0 {
		if st.faults, err = aimExpiries(plan, s.scenario.Faults); err != nil {
			return t0, AsInputError(err)
		}
	}
	if v.Target == nil {
		st.onClose(makeRoomForGarbage(v, plan))
		err = s.stageReference(ctx, st, v, plan)
	} else {
		err = s.stageOwn(ctx, st, v)
	}
	if err == nil {
		err = s.open(st)
	}
	if err != nil {
		return t0, err
	}
	runtime.GC() // so that one run's garbage is not the next one's pause
	return s.begin(ctx, st)
}

// recordFailedStart says in the record why it stops here.
func (s *session) recordFailedStart(start record.Start, cause error) error {
	start.At = time.Now()
	problem := s.secrets.Hide(fmt.Sprintf("The run could not start: %v.", cause))
	return errors.Join(s.writer.Start(start), s.writer.End(record.End{Ending: record.Finished, Problems: []string{problem}}))
}

// begin chooses t=0, which shards must each work out alike.
func (s *session) begin(ctx context.Context, st *stage) (time.Time, error) {
	sc := s.scenario
	t0 := time.Now().Add(st.lead + st.generator.Lead() + 20*time.Millisecond + sc.Settle)
	if !s.StartAt.IsZero() {
		t0 = s.StartAt.Add(sc.Settle + time.Duration(s.runs)*sc.Slot())
	}
	if st.arm == nil {
		return t0, nil
	}
	return t0, st.arm(ctx, t0)
}

// open creates the record when the first stage is ready.
func (s *session) open(st *stage) (err error) {
	if s.writer != nil {
		return nil
	}
	h := s.scenario.Header()
	h.Repeats, h.Shard = s.Repeat, s.Shard
	if h.Inputs, err = s.scenario.Inputs(); err != nil {
		return AsInputError(err)
	}
	h.Environment = record.Environment{
		Redis: s.redisMode, DB: s.dbMode, Link: s.Link, Scale: h.Environment.Scale, Service: "reference",
		Sources: st.sources, Versions: map[string]string{"cachedrill": Version(), "go": runtime.Version()},
		OS: runtime.GOOS + "/" + runtime.GOARCH, Cores: runtime.NumCPU(),
	}
	maps.Copy(h.Environment.Versions, st.versions)
	if info, err := cpu.Info(); err == nil && len(info) > 0 {
		h.Environment.CPU = info[0].ModelName
	}
	if t := s.scenario.Variants[0].Target; t != nil {
		h.Environment.Link, h.Environment.Service = HTTP, secret.Redact(t.URL)
	}
	if s.redisMode == servers.Embedded {
		h.Notes = append(h.Notes, s.embeddedNote(s.scenario))
	}
	log := io.Discard
	if s.Progress {
		log = s.Log
	}
	s.progress = report.NewProgress(log, h, s.Terminal)
	s.header = h
	s.writer, err = record.Create(s.dir, h)
	return AsInputError(err)
}
