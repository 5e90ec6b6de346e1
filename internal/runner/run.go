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
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/stack"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report"
	"github.com/cachedrill/cachedrill/report/verdict"
	"github.com/cachedrill/cachedrill/scenarios"
)

// Run runs a prepared scenario's variants, interleaved over the repeats, and
// appends what happens to a raw record in dir. It returns that record, even
// with an error or after ctx ended, unless nothing was recorded.
func (l *Lab) Run(ctx context.Context, s *scenarios.Scenario, dir string) (*record.Record, error) {
	if err := record.Vacant(dir); err != nil {
		return nil, Refuse(err)
	}
	session := &session{Lab: l, scenario: s, dir: dir}
	if l.Metrics != "" {
		var err error
		if session.exporter, err = export(l.Metrics); err != nil {
			return nil, Refuse(err)
		}
		defer session.exporter.close()
	}
	err := session.runAll(ctx)
	if ctx.Err() != nil && err != nil {
		err = ctx.Err()
	} else if errors.Is(err, errAborted) {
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
	*Lab
	scenario *scenarios.Scenario
	dir      string
	writer   *record.Writer // made once the first servers have said what they are
	progress *report.Progress
	exporter *exporter
	runs     int
}

func (s *session) runAll(ctx context.Context) error {
	if s.redisMode == stack.Embedded && s.Progress {
		s.say(s.embeddedNote(s.scenario))
	}
	for repeat := range s.Repeat {
		variants := slices.Clone(s.scenario.Variants)
		if repeat%2 == 1 { // so that a drift of the machine favours no variant
			slices.Reverse(variants)
		}
		for _, v := range variants {
			if err := s.runOne(ctx, v, repeat); err != nil {
				return err
			}
			s.runs++
		}
	}
	return nil
}

// errAborted stops the runs still to come, as the scenario asked.
var errAborted = errors.New("aborted")

func (s *session) runOne(ctx context.Context, v scenarios.Variant, repeat int) error {
	plan := s.scenario.Plan(v, repeat, s.Shard)
	generator, err := loadgen.New(plan)
	if err != nil {
		return Refuse(err)
	}
	st := &stage{variant: v.Name, expect: v.Expect, generator: generator, secrets: secret.In(s.scenario.Document.YAML()), versions: map[string]string{}, sources: map[string]string{}}
	defer st.close()
	if v.Target == nil {
		defer makeRoomForGarbage(v, plan)()
		err = s.stageReference(ctx, st, v, plan)
	} else {
		err = s.stageOwn(ctx, st, v)
	}
	if err == nil {
		err = s.open(st)
	}
	var t0 time.Time
	if err == nil {
		runtime.GC() // so that one run's garbage is not the next one's pause
		t0, err = s.begin(ctx, st)
	}
	start := record.Start{Variant: v.Name, Repeat: repeat, Seed: plan.Seed, At: t0}
	if err != nil {
		if s.writer != nil && ctx.Err() == nil { // the record must say why it stops here
			start.At = time.Now()
			problem := secret.Redact(fmt.Sprintf("The run could not start: %v.", err))
			err = errors.Join(err, s.writer.Start(start), s.writer.End(record.End{Ending: record.Finished, Problems: []string{problem}}))
		}
		return err
	}
	if err := s.writer.Start(start); err != nil {
		return err
	}
	s.progress.Start(start)
	end, err := s.measure(ctx, st, t0)
	s.progress.End()
	if err = cmp.Or(err, s.writer.End(end)); err == nil && end.Ending == record.Aborted {
		return errAborted
	}
	return cmp.Or(err, ctx.Err())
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

// measure offers the load, plays the faults and records each interval.
func (s *session) measure(interrupt context.Context, st *stage, t0 time.Time) (record.End, error) {
	ctx, stop := context.WithCancelCause(interrupt)
	defer stop(nil)
	var playing sync.WaitGroup
	if s.Shard.Index == 0 {
		playing.Go(func() {
			chaos.Play(ctx, t0, s.scenario.Faults, st.rig, func(f record.Fault) {
				f.Error = st.secrets.Hide(f.Error)
				s.progress.Fault(f)
				if err := s.writer.Fault(f); err != nil {
					stop(err)
				}
			})
		})
	}
	samples := startSampling(ctx, append(st.probes, harnessProbe()), t0, s.scenario)
	watch := verdict.NewWatch(s.scenario.Abort, s.scenario.Header().Streams)
	end := record.End{Ending: record.Finished}
	err := st.drive(ctx, t0, func(in record.Interval) {
		samples.fill(&in)
		s.progress.Interval(in)
		s.exporter.add(st.variant, s.scenario.Traffic, in)
		if err := s.writer.Interval(in); err != nil {
			stop(err)
		}
		if reason, abort := watch.Add(in); abort && ctx.Err() == nil {
			end = record.End{Ending: record.Aborted, Notes: []string{reason}}
			stop(errAborted)
		}
	})
	cause := context.Cause(ctx)
	stop(nil)
	playing.Wait()
	samples.wait()

	switch {
	case interrupt.Err() != nil && err != nil:
		end.Ending = record.Interrupted
	case cause != nil && interrupt.Err() == nil && !errors.Is(cause, errAborted):
		return end, cause // the record cannot be written
	case cause == nil && err != nil:
		end.Problems = []string{fmt.Sprintf("The generator failed: %v.", err)}
	}
	end.Notes = slices.Concat(end.Notes, st.notes, st.generator.Notes())
	for _, notes := range st.lateNotes {
		end.Notes = append(end.Notes, notes()...)
	}
	end.Problems = slices.Concat(end.Problems, st.generator.Problems(), st.problems())
	end.NotFoundURLs = st.generator.NotFoundURLs()
	return end, nil
}

// open creates the record when the first stage is ready.
func (s *session) open(st *stage) (err error) {
	if s.writer != nil {
		return nil
	}
	h := s.scenario.Header()
	h.Repeats, h.Shard = s.Repeat, s.Shard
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
	if s.redisMode == stack.Embedded {
		h.Notes = append(h.Notes, s.embeddedNote(s.scenario))
	}
	log := io.Discard
	if s.Progress {
		log = s.Log
	}
	s.progress = report.NewProgress(log, h, s.Terminal)
	s.writer, err = record.Create(s.dir, h)
	return Refuse(err)
}
