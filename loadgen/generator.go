package loadgen

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A Generator runs one plan, once.
type Generator struct {
	// BeforeWrite, if set before the run, is told the ID of each write just before
	// it is sent, retries and resends included. Calls never overlap.
	BeforeWrite func(id int64)

	plan     Plan
	pickers  []picker // by stream; nil for a trace
	paths    []bool   // by stream: its keys are URL paths
	lead     time.Duration
	start    time.Time
	inbox    inbox
	retrier  *retrier                     // nil without retries
	direct   atomic.Pointer[DirectDriver] // set while Run runs
	used     atomic.Bool
	progress func(open []record.Interval)
	// portable sends HTTP as other systems do, so that tests cover that too.
	portable bool
	// raceWindow is defaultRaceWindow, but for tests that must not depend on speed.
	raceWindow time.Duration

	notes, problems []string
	notFoundURLs    map[string]string
}

// New checks a plan and reads its key files. It leaves nothing open.
func New(p Plan) (*Generator, error) {
	p.Shard.Count = max(p.Shard.Count, 1)
	if err := p.checkSettings(); err != nil {
		return nil, err
	}
	g := &Generator{plan: p, pickers: make([]picker, len(p.Streams)), paths: make([]bool, len(p.Streams))}
	g.raceWindow = defaultRaceWindow
	for i, s := range p.Streams {
		if s.Keys.Trace == nil {
			var err error
			if g.pickers[i], err = s.Keys.picker(p.Keyspace); err != nil {
				return nil, s.failed(err)
			}
			continue
		}
		began := time.Now()
		r, err := openReplay(p, s)
		if err != nil {
			return nil, s.failed(err)
		}
		g.paths[i] = r.paths && !p.IDsOnly
		r.feed.close()
		g.lead += 4 * time.Since(began) // time to fill the feed too
	}
	if p.Retries != nil && p.Retries.Attempts > 0 {
		g.retrier = newRetrier(*p.Retries, p.Timeout)
	}
	return g, nil
}

// OnProgress asks, before the run, for provisional figures. One slow request keeps
// its interval open for up to the timeout. Meanwhile show is given every interval
// that is past but not closed, oldest first, about four times a second. Requests
// in flight count as unfinished. It is called on the goroutine that gets the closed
// intervals and in order with them, and must not change what it is given.
func (g *Generator) OnProgress(show func(open []record.Interval)) { g.progress = show }

// Lead is how long before its first request a run needs to open its traces.
func (g *Generator) Lead() time.Duration { return g.lead }

// Notes are what a reader of the finished run must know.
func (g *Generator) Notes() []string { return g.notes }

// Problems are reasons why the finished run proves nothing.
func (g *Generator) Problems() []string { return g.problems }

// NotFoundURLs gives, by stream, one URL that the finished run saw answered with a 404.
func (g *Generator) NotFoundURLs() map[string]string { return g.notFoundURLs }

func (g *Generator) note(format string, args ...any) {
	g.notes = append(g.notes, fmt.Sprintf(format, args...))
}

// Now is the time since t=0, while the generator runs.
func (g *Generator) Now() time.Duration { return time.Since(g.start) }

func (g *Generator) announce(r *Request) {
	if r.Write && g.BeforeWrite != nil {
		g.BeforeWrite(r.ID)
	}
}

// conclude decides whether the end of an attempt is the end of its request.
func (g *Generator) conclude(r *Request, result Result, now time.Duration) event {
	e := event{kind: ended, stream: int32(r.Stream), at: r.At, now: now, result: result}
	if r.ticket != 0 && !g.retrier.final(r, result, now) {
		e.kind = superseded
	}
	return e
}

// A Driver carries requests to a service and reports what becomes of them.
type Driver interface {
	// Drive sends what the pacer hands out, until ctx ends.
	Drive(ctx context.Context, pacer *Pacer) error
}

// Run offers the load through a driver. Start is t=0, and settling runs before it. Each
// interval is passed to closed, in order, on the caller's goroutine. Run
// returns once the last has been or, with ctx's error, as soon as ctx ends.
// The open intervals are then closed with what is known: the last is cut short,
// and requests still within their timeout are unfinished.
func (g *Generator) Run(ctx context.Context, start time.Time, driver Driver, closed func(record.Interval)) error {
	if g.used.Swap(true) {
		return errors.New("a generator runs only once")
	}
	schedule, err := newSchedule(g.plan, g.pickers)
	if err != nil {
		return err
	}
	// A start read from a flag has no monotonic clock, and the wall clock may step.
	now := time.Now()
	g.start = now.Add(start.Sub(now))

	running, stop := context.WithCancel(ctx)
	defer stop()
	var (
		group    sync.WaitGroup
		driveErr error
		whole    bool
		updates  = make(chan update, 1024) // lets closed be slow
	)
	group.Go(func() {
		defer stop()
		driveErr = driver.Drive(running, newPacer(g, schedule))
	})
	group.Go(func() {
		defer close(updates)
		defer stop()
		defer g.inbox.close()
		recorder := newRecorder(g.plan)
		recorder.previews = g.progress != nil
		// Whatever else follows ctx may hear of its end before running does.
		stopped := func() bool { return ctx.Err() != nil || running.Err() != nil }
		whole = recorder.run(&g.inbox, g.Now, stopped, updates)
	})
	for u := range updates {
		if u.open != nil {
			g.progress(u.open)
		} else {
			closed(u.closed)
		}
	}
	group.Wait()

	for i := range schedule {
		if r := schedule[i].replay; r != nil {
			g.notes = append(g.notes, r.notes()...)
		}
	}
	if err := schedule.close(); err != nil {
		g.problems = append(g.problems, fmt.Sprintf("Part of the load was not offered: %v.", err))
	}
	if whole || driveErr != nil {
		return driveErr
	}
	return ctx.Err()
}
