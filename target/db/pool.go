package db

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

// A pool models the server's capacity. Each query holds one of a fixed number of slots for queryTime on
// average, and the others wait in line, so the capacity is slots / queryTime. The real statement runs
// inside that time, and a sleep takes up the remainder.
//
// Invariants:
//   - A busy machine does not lower the capacity. A query is timed from when its slot became free, not from
//     when its goroutine woke, and a slot that was held too long makes its next queries shorter.
//   - A fault on the network does lower it. The fault's delay is added to the query and never repaid; see network.
//   - A request waits for a slot only until its deadline, but a query that has begun is not cancelled with
//     its request. That would close the socket and leave the server working on it unseen.
type pool struct {
	open      context.Context // queries run under this, never under a request's deadline
	cancel    context.CancelFunc
	queryTime time.Duration // until the answer
	rest      time.Duration // after it; see Settings.Rest
	free      chan slot     // a channel serves its waiters first come, first served
	network   *network

	reads, writes, busyMicroseconds *atomic.Int64
}

// A slot is one modelled connection.
type slot struct {
	freed time.Time
	// overrun is how much longer than queryTime its queries have held it, and later ones must repay.
	overrun time.Duration
}

const (
	// maxOverrun keeps a stalled server from being repaid with a burst.
	maxOverrun = 25 * time.Millisecond
	// statementTimeout is the silence after which a connection is taken for lost.
	statementTimeout = 30 * time.Second
)

func newPool(s Settings, counts *counter.Set) *pool {
	p := &pool{
		queryTime: s.QueryTime - s.Rest, rest: s.Rest, free: make(chan slot, s.Connections), network: newNetwork(),
		reads: counts.Of(record.DBQueries), writes: counts.Of(record.DBWrites),
		busyMicroseconds: counts.Of(record.DBBusyTime),
	}
	p.open, p.cancel = context.WithCancel(context.Background())
	for range s.Connections {
		p.free <- slot{}
	}
	return p
}

// read runs the statement at the start of the query time.
func (p *pool) read(ctx context.Context, statement func(context.Context) error) error {
	return p.run(ctx, func(ctx context.Context, due time.Time) (time.Duration, error) {
		sent := time.Now()
		err := statement(ctx)
		delay := p.network.delay(sent, err)
		if catalog.Answered(err) {
			time.Sleep(time.Until(due.Add(delay)))
			p.reads.Add(1)
		}
		return delay, err
	})
}

// write runs the statement at the end of the query time.
func (p *pool) write(ctx context.Context, statement func(context.Context) error) error {
	return p.run(ctx, func(ctx context.Context, due time.Time) (time.Duration, error) {
		time.Sleep(time.Until(due))
		sent := time.Now()
		err := statement(ctx)
		if err == nil {
			p.writes.Add(1)
		}
		return p.network.delay(sent, err), err
	})
}

// A query should last until due, plus the delay that the network adds. It returns that delay.
type query func(ctx context.Context, due time.Time) (delay time.Duration, err error)

// run waits for a slot until the request's deadline, and runs a query in it.
func (p *pool) run(request context.Context, q query) error {
	began := time.Now()
	s, err := p.acquire(request)
	if err != nil {
		return err
	}
	if s.freed.After(began) {
		began = s.freed
	}
	ctx, cancel := context.WithTimeout(p.open, statementTimeout)
	defer cancel()
	delay, err := q(ctx, began.Add(p.queryTime-s.overrun))

	s.freed = time.Now()
	held := s.freed.Sub(began)
	excess := held - delay - p.queryTime
	s.overrun = min(max(s.overrun+excess, 0), maxOverrun)
	rest := p.restAfter(held, delay, err)
	p.busyMicroseconds.Add((held + rest).Microseconds())
	p.release(s, rest)
	return err
}

// restAfter is how long a slot is withheld after a query. It is in
// proportion to the query's time, so that a fault costs its true share of the capacity.
func (p *pool) restAfter(held, delay time.Duration, err error) time.Duration {
	if p.rest == 0 {
		return 0
	}
	if catalog.Answered(err) {
		held = p.queryTime + delay // without the late wake-up, which later queries repay
	}
	return time.Duration(float64(held) * float64(p.rest) / float64(p.queryTime))
}

// release frees a slot once it has rested. A late timer costs no
// capacity, since the next query is timed from when the rest should have ended.
func (p *pool) release(s slot, rest time.Duration) {
	if rest == 0 {
		p.free <- s
		return
	}
	s.freed = s.freed.Add(rest)
	time.AfterFunc(rest, func() { p.free <- s })
}

// acquire gives an idle slot even to a request that is past its
// deadline, as a server does that cannot know its client has left.
func (p *pool) acquire(request context.Context) (slot, error) {
	select {
	case s := <-p.free:
		return s, nil
	default:
	}
	if err := request.Err(); err != nil {
		return slot{}, err
	}
	select {
	case s := <-p.free:
		return s, nil
	case <-request.Done():
		return slot{}, request.Err()
	}
}
