package loadgen

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/secret"
)

const (
	// writesPerTurn is how many connections are written to between polls. It
	// bounds how long an answer may lie unread.
	writesPerTurn = 32
	// No core sends a request in less than a write and the work of making it.
	leastWrite, leastWork = 3 * time.Microsecond, 150 * time.Nanosecond
)

// NewHTTPDriver returns the driver of an HTTP/1.1 service. A nil judge follows h.Outcomes.
func NewHTTPDriver(h HTTP, judge Judge) Driver { return httpDriver{h, judge} }

type httpDriver struct {
	config HTTP
	judge  Judge
}

func (h httpDriver) Drive(ctx context.Context, p *Pacer) error {
	d, err := newDriver(p.g, h.config, h.judge)
	if err != nil {
		return err
	}
	return d.drive(ctx, p)
}

// A driver paces, writes and reads in one loop, so that none of the three waits
// for the scheduler to run it.
type driver struct {
	g        *Generator
	config   HTTP
	judge    Judge       // nil to follow rules
	rules    []*ruleSet  // by stream
	secrets  *secret.Set // of the URLs, which errors in connecting may quote
	tls      *tls.Config
	limit    int // connections to an origin
	minConns int // of those, how many are used in turn
	depth    int // requests in flight on a connection
	messages []*message
	poolOf   []*pool // by stream
	pools    []*pool
	replies  replyReader
	decoder  bodyDecoder
	notFound []*Request // by stream

	pacer     *Pacer
	wire      wire
	nextSweep time.Duration // when to look for overdue requests
	dialed    chan dialed
	dials     sync.WaitGroup
	out       []byte         // the requests being written
	plain     [16 << 10]byte // a TLS record, decrypted

	troubles
}

func newDriver(g *Generator, h HTTP, judge Judge) (d *driver, err error) {
	d = &driver{g: g, config: h, judge: judge, limit: cmp.Or(h.Connections, 1024), depth: max(h.Pipeline, 1)}
	d.minConns = min(cmp.Or(h.MinConnections, 32), d.limit)
	d.replies.maxBody = cmp.Or(int(h.MaxBody), 8<<20)
	d.decoder.maxBody = d.replies.maxBody
	d.notFound = make([]*Request, len(g.plan.Streams))
	if d.tls, err = h.TLSConfig(); err != nil {
		return nil, err
	}
	urls := []string{h.URL}
	reserveDescriptors(2 * d.limit)
	for i, s := range g.plan.Streams {
		m, err := newMessage(h, s, g.paths[i])
		if err != nil {
			return nil, s.failed(err)
		}
		rules, err := newRuleSet(h.rulesFor(s))
		if err != nil {
			return nil, s.failed(err)
		}
		d.rules = append(d.rules, rules)
		if s.Request != nil {
			urls = append(urls, s.Request.URL)
		}
		known := slices.IndexFunc(d.pools, func(p *pool) bool { return p.origin == m.origin })
		if known < 0 {
			known, d.pools = len(d.pools), append(d.pools, newPool(d, m.origin))
		}
		d.messages, d.poolOf = append(d.messages, m), append(d.poolOf, d.pools[known])
	}
	d.secrets = secret.FromVariables(urls...)
	return d, nil
}

func (d *driver) drive(ctx context.Context, p *Pacer) (err error) {
	d.pacer, d.dialed = p, make(chan dialed, d.limit*len(d.pools))
	if d.g.portable {
		d.wire, err = newPortableWire()
	} else {
		d.wire, err = newWire()
	}
	if err != nil {
		return err
	}
	defer d.close()
	for _, pool := range d.pools {
		pool.dial(ctx) // so that the first request need not wait for one
	}
	d.loop(ctx)
	return nil
}

func (d *driver) loop(ctx context.Context) {
	var (
		nextBatch = -never
		busy      bool // the last poll found answers
		outrun    bool // no target could get this rate from us
	)
	d.nextSweep = -never
	for ctx.Err() == nil {
		d.adopt()
		now := d.g.Now()
		if now >= d.nextSweep {
			d.nextSweep, outrun = never, d.outrun(now)
			for _, pool := range d.pools {
				d.nextSweep = min(d.nextSweep, pool.sweep(now))
			}
		}
		// Waiting for a connection is the target's doing only if we had the time
		// to send. Otherwise requests stay with the pacer, as lag or unsent; and
		// while answers keep us busy, opening connections would only add to that.
		limit := min(writesPerTurn*d.depth, max(d.depth, 2048))
		if busy || outrun {
			limit = min(limit, d.room(!busy))
		}
		pause := outrun && !busy && limit == 0
		if now < nextBatch {
			limit = 0
		}
		batch := d.pacer.due(now, limit)
		if d.depth > 1 && len(batch) > 0 && len(batch) < limit {
			nextBatch = now + batchGap // gathers enough to be worth a write
		}
		for i := range batch {
			d.poolOf[batch[i].Stream].enqueue(&batch[i], now)
		}
		for _, pool := range d.pools {
			pool.dispatch(ctx, now)
		}
		wake := d.nextSweep
		if !pause {
			wake = min(wake, max(d.pacer.wake(now), nextBatch))
		}
		busy = d.wire.poll(wake - d.g.Now())
	}
}

// room is how many more requests could be in flight, on new connections too if grow.
func (d *driver) room(grow bool) (n int) {
	for _, p := range d.pools {
		conns := len(p.conns)
		if grow {
			conns = d.limit
		}
		n += max(0, conns*d.depth-p.inFlight-p.waiting.Len())
	}
	return n
}

func (d *driver) outrun(now time.Duration) bool {
	plan := &d.g.plan
	cost := leastWrite/time.Duration(d.depth) + leastWork
	return plan.RateAt(min(max(now, 0), plan.Duration-1))/float64(plan.Shard.Count)*cost.Seconds() > 1
}

// resultOf decides what an answer means.
func (d *driver) resultOf(r *Request, answer *reply) Result {
	if answer.status == http.StatusNotFound {
		d.noteNotFound(r)
	}
	result := d.judgeAnswer(r, answer)
	result.status = uint16(answer.status)
	return result
}

func (d *driver) judgeAnswer(r *Request, answer *reply) Result {
	rules, body := d.rules[r.Stream], answer.body
	if len(answer.encoding) > 0 && (d.judge != nil || rules.readsBody(answer.status)) {
		var err error
		if body, err = d.decoder.decode(body, answer.encoding); err != nil {
			return d.malformed(err)
		}
	}
	if d.judge != nil {
		return d.judge(*r, answer.status, body)
	}
	return Result{Outcome: rules.judge(r, answer.status, body)}
}

func (d *driver) malformed(err error) Result {
	d.replyErr = cmp.Or(d.replyErr, err)
	return failed(Malformed, replyFailure(err))
}

// noteNotFound keeps each stream's first request that got a 404.
func (d *driver) noteNotFound(r *Request) {
	if d.notFound[r.Stream] == nil {
		d.notFound[r.Stream] = new(*r)
	}
}

// end gives an attempt its result. The pacer posts it on the next turn.
func (d *driver) end(r *Request, result Result, now time.Duration) {
	d.pacer.events = append(d.pacer.events, d.g.conclude(r, result, now))
}

func (d *driver) close() {
	d.dials.Wait()
	for len(d.dialed) > 0 {
		if result := <-d.dialed; result.socket != nil {
			result.socket.Close()
		}
	}
	for _, p := range d.pools {
		for len(p.conns) > 0 {
			p.conns[0].close()
		}
	}
	d.wire.close()
	d.replies.close()
	d.explain()
}

func (h httpDriver) Check(g *Generator) error { return g.CheckHTTP(h.config) }
