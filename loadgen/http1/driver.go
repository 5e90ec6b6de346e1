package http1

import (
	"cmp"
	"context"
	"crypto/tls"
	"math"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
)

const (
	// The defaults, for settings that were not read from YAML.
	defaultMaxConns, defaultMinConns = 1024, 32

	// writesPerPoll and requestsPerPoll bound the work between two polls, and so how long an answer may lie unread.
	writesPerPoll, requestsPerPoll = 32, 2048
	// No core makes a write in less than minWriteCost, or a request in less than minRequestCost.
	minWriteCost, minRequestCost = 3 * time.Microsecond, 150 * time.Nanosecond

	// never is later than any instant of a run, and -never is earlier.
	never time.Duration = math.MaxInt64
)

// New returns the driver of a service. A nil judge follows the outcome rules of the settings. It may take some
// milliseconds, so call it before choosing when the run starts.
func New(settings endpoint.HTTP, judge endpoint.Judge) loadgen.Driver {
	reserveDescriptors(2 * cmp.Or(settings.Connections, defaultMaxConns))
	return &driver{settings: settings, judge: judge, newPoller: newPoller, raceWindow: defaultRaceWindow}
}

// A driver makes an event loop for each run.
type driver struct {
	settings endpoint.HTTP
	judge    endpoint.Judge

	// Tests change these, to cover the portable poller and not to depend on the machine's speed.
	newPoller  func() (poller, error)
	raceWindow time.Duration
}

// Check reports why the generator's requests could not be sent.
func (d *driver) Check(g *loadgen.Generator) error {
	_, err := d.newLoop(loadgen.Plan{}, g.Streams())
	return err
}

// Drive implements [loadgen.Driver].
func (d *driver) Drive(ctx context.Context, pacer *loadgen.Pacer) error {
	l, err := d.newLoop(pacer.Plan(), pacer.Streams())
	if err != nil {
		return err
	}
	l.reporter = pacer
	l.poller, err = d.newPoller()
	if err != nil {
		return err
	}
	l.run(ctx, pacer)
	l.close()
	l.addNotes(pacer)
	return nil
}

// A reporter is the part of [loadgen.Pacer] that pools and connections use. Their tests supply one with its own clock.
type reporter interface {
	Now() time.Duration
	Sending(r *loadgen.Request)
	Report(r *loadgen.Request, result loadgen.Result, now time.Duration)
	CountResend(r *loadgen.Request, now time.Duration)
	CountPoolWait(r *loadgen.Request, now time.Duration)
}

// An eventLoop paces, writes and reads on one goroutine, so that none of the three waits for Go's scheduler to run it.
//
// Each iteration takes in the dials that have ended, closes overdue connections if it is time to, takes the requests
// that are due, has the pools write them, and polls. The poll parses, judges and reports the replies that have come.
// If none has, it sleeps until a request or a sweep is due.
//
// Invariants:
//
//   - Only the loop's goroutine touches pools and connections, so they have no locks. Dials and TLS handshakes block,
//     so they run on goroutines of their own and come back through the channel dialed.
//   - The loop blocks only in the poll, and writes a bounded amount between polls. An answer is timed when it is
//     read, so any delay in reading would be charged to the service.
//   - Delay is charged to whoever causes it. A request that waits in a pool is the service's doing, and may time out.
//     One that stays with the pacer is the generator's, and shows as lag or as unsent. See batchLimit.
//   - The loop reports no timeouts. It drops an overdue request, and the recorder finds it missing.
type eventLoop struct {
	*driver
	plan     loadgen.Plan
	reporter reporter
	poller   poller

	tls      *tls.Config
	maxConns int // to an origin
	minConns int // of those, how many are used round-robin
	depth    int // the most requests in flight on a connection
	batch    int // the most that an idle connection is given at once

	streams []*stream
	pools   []*pool
	parsers parserPool

	nextSweep time.Duration // when to look for overdue requests
	dialed    chan dialResult
	dials     sync.WaitGroup
	out       []byte         // the requests being written
	plaintext [16 << 10]byte // a TLS record, decrypted

	incidents incidents
}

func (d *driver) newLoop(plan loadgen.Plan, streams []loadgen.PreparedStream) (*eventLoop, error) {
	config, err := d.settings.TLSConfig()
	if err != nil {
		return nil, err
	}
	endpoints, err := endpoint.Compile(d.settings, streams, d.judge)
	if err != nil {
		return nil, err
	}
	l := &eventLoop{driver: d, plan: plan, tls: config, depth: max(d.settings.Pipeline, 1), nextSweep: -never}
	l.batch = min(cmp.Or(d.settings.PipelineBatch, l.depth), l.depth)
	l.maxConns = cmp.Or(d.settings.Connections, defaultMaxConns)
	l.minConns = min(cmp.Or(d.settings.MinConnections, defaultMinConns), l.maxConns)
	l.parsers.maxBody = d.settings.BodyLimit()
	for _, e := range endpoints {
		l.streams = append(l.streams, newStream(e, l.poolFor(e.Origin)))
	}
	l.dialed = make(chan dialResult, l.maxConns*len(l.pools)) // so that no dial waits for the loop
	return l, nil
}

// poolFor finds or makes the pool of an origin.
func (l *eventLoop) poolFor(origin endpoint.Origin) *pool {
	for _, p := range l.pools {
		if p.origin == origin {
			return p
		}
	}
	p := newPool(l, origin)
	l.pools = append(l.pools, p)
	return p
}

func (l *eventLoop) run(ctx context.Context, pacer *loadgen.Pacer) {
	for _, p := range l.pools {
		p.dial(ctx) // so that the first request need not wait for one
	}
	var (
		nextBatch  = -never
		busy       bool // the last poll found answers
		impossible bool // one core cannot send the present rate, whatever the service does
	)
	for ctx.Err() == nil {
		l.finishDials()
		now := pacer.Now()
		if now >= l.nextSweep {
			impossible = l.isImpossibleRate(now)
			l.nextSweep = never
			for _, p := range l.pools {
				next := p.sweep(now)
				l.nextSweep = min(l.nextSweep, next)
			}
		}

		limit := l.batchLimit(busy, impossible)
		poolsFull := impossible && !busy && limit == 0
		if now < nextBatch {
			limit = 0
		}
		batch := pacer.Due(now, limit)
		if l.depth > 1 && len(batch) > 0 && len(batch) < limit {
			nextBatch = now + loadgen.BatchGap // gathers enough to be worth a write
		}
		for i := range batch {
			l.streams[batch[i].Stream].pool.enqueue(&batch[i], now)
		}
		for _, p := range l.pools {
			p.dispatch(ctx, now)
		}

		wake := l.nextSweep
		if !poolsFull { // otherwise requests are always due, and the loop would spin
			wake = min(wake, max(pacer.NextWake(now), nextBatch))
		}
		busy = l.poller.poll(wake - pacer.Now())
	}
}

// batchLimit is how many requests to take from the pacer.
//
// Waiting for a connection is the service's doing only if the loop had the time to send. So when it is busy, or the
// rate is impossible, it takes only what it can send at once. While it is busy that leaves out new connections, since
// opening them would only add to its work.
func (l *eventLoop) batchLimit(busy, impossible bool) int {
	limit := min(writesPerPoll*l.depth, max(l.depth, requestsPerPoll))
	if !busy && !impossible {
		return limit
	}
	room := 0
	for _, p := range l.pools {
		conns := l.maxConns
		if busy {
			conns = len(p.conns)
		}
		room += max(0, conns*l.depth-p.inFlight-p.waiting.Len())
	}
	return min(limit, room)
}

// isImpossibleRate reports whether sending this shard's present rate would take more than one core.
func (l *eventLoop) isImpossibleRate(now time.Duration) bool {
	withinRun := min(max(now, 0), l.plan.Duration-1)
	rate := l.plan.RateAt(withinRun) / float64(l.plan.Shard.Count)
	cost := minWriteCost/time.Duration(l.depth) + minRequestCost
	return rate*cost.Seconds() > 1
}

func (l *eventLoop) close() {
	l.dials.Wait()
	for len(l.dialed) > 0 {
		if result := <-l.dialed; result.tcp != nil {
			result.tcp.Close()
		}
	}
	for _, p := range l.pools {
		for len(p.conns) > 0 {
			p.conns[0].close()
		}
	}
	l.poller.close()
}
