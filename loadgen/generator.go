package loadgen

import (
	"cmp"
	"context"
	"errors"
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
	streams  []PreparedStream
	lead     time.Duration
	start    time.Time // t=0
	queue    eventQueue
	retrier  *retrier // nil without retries
	script   *script  // nil unless it was made by Play
	used     atomic.Bool
	progress func(open []record.Interval)

	mu              sync.Mutex // guards the rest while the generator runs
	notes, problems []string
	notFoundURLs    map[string]string
}

// A PreparedStream is a stream whose key file or trace has been looked at.
type PreparedStream struct {
	Stream
	KeysArePaths bool // the keys are URL paths, from an access log
	HashBodies   bool // each Result is to have its BodyHash

	pick picker // nil for a trace
}

// New checks a plan and reads its key files. It leaves nothing open.
func New(p Plan) (*Generator, error) {
	p.Shard.Count = max(p.Shard.Count, 1)
	if err := p.checkSettings(); err != nil {
		return nil, err
	}
	g := &Generator{plan: p, notFoundURLs: map[string]string{}}
	for _, s := range p.Streams {
		prepared, err := g.prepare(s)
		if err != nil {
			return nil, s.WrapError(err)
		}
		g.streams = append(g.streams, prepared)
	}
	if p.Retries != nil && p.Retries.Attempts > 0 {
		g.retrier = newRetrier(p, &g.queue)
	}
	return g, nil
}

// prepare reads a stream's key file, or tries its trace and adds the time that takes to the lead.
func (g *Generator) prepare(s Stream) (PreparedStream, error) {
	if s.Keys.Trace == nil {
		pick, err := s.Keys.picker(g.plan.Keyspace)
		return PreparedStream{Stream: s, pick: pick}, err
	}
	began := time.Now()
	r, err := openReplay(g.plan, s)
	if err != nil {
		return PreparedStream{}, err
	}
	r.prefetcher.close()
	g.lead += 4 * time.Since(began) // time to fill the prefetcher too
	return PreparedStream{Stream: s, KeysArePaths: r.paths && !g.plan.IDsOnly}, nil
}

// Streams are the plan's streams, in order.
func (g *Generator) Streams() []PreparedStream { return g.streams }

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

// Now is the time since t=0, while the generator runs.
func (g *Generator) Now() time.Duration { return time.Since(g.start) }

// Run offers the load through a driver. Start is t=0, and settling runs before it. Each
// interval is passed to closed, in order, on the caller's goroutine. Run
// returns once the last has been or, with ctx's error, as soon as ctx ends.
// The open intervals are then closed with what is known: the last is cut short,
// and requests still within their timeout are unfinished.
func (g *Generator) Run(ctx context.Context, start time.Time, driver Driver, closed func(record.Interval)) error {
	if g.used.Swap(true) {
		return errors.New("a generator runs only once")
	}
	schedule, err := g.openSchedule()
	if err != nil {
		return err
	}
	// A start read from a flag has no monotonic clock, and the wall clock may step.
	now := time.Now()
	g.start = now.Add(start.Sub(now))

	pacer := newPacer(g, schedule)
	running, stop := context.WithCancel(ctx)
	defer stop()
	var (
		group    sync.WaitGroup
		driveErr error
		finished bool
		updates  = make(chan update, 1024) // lets closed be slow
	)
	group.Go(func() {
		defer stop()
		driveErr = driver.Drive(running, pacer)
	})
	group.Go(func() {
		defer close(updates)
		defer stop()
		defer g.queue.closed.Store(true)
		recorder := newRecorder(g.plan)
		recorder.previews = g.progress != nil
		recorder.isUnread = g.script != nil // a script keeps each exchange itself
		// The service may see ctx end, and fail its requests, before running has been cancelled.
		stopped := func() bool { return ctx.Err() != nil || running.Err() != nil }
		finished = recorder.run(&g.queue, g.Now, stopped, updates)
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
			r.addNotes(pacer)
		}
	}
	if err := schedule.close(); err != nil {
		pacer.Problemf("Part of the load was not offered: %v.", err)
	}
	if finished || driveErr != nil {
		return driveErr
	}
	return cmp.Or(ctx.Err(), errors.New("the driver stopped before the end of the run"))
}

func (g *Generator) openSchedule() (schedule, error) {
	if g.script != nil {
		return g.script.schedule(), nil
	}
	return newSchedule(g.plan, g.streams)
}
