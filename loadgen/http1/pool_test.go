package http1

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
	"github.com/cachedrill/cachedrill/record"
)

// A fakePoller keeps its sockets in memory, so that a test sets the time and order of all that happens.
type fakePoller struct {
	poller
	sockets []*fakeSocket
}

type fakeSocket struct {
	conn                   *conn
	requests               int
	unacked, reset, closed bool
}

func (p *fakePoller) attach(_ net.Conn, c *conn) (socket, error) {
	p.sockets = append(p.sockets, &fakeSocket{conn: c})
	return p.sockets[len(p.sockets)-1], nil
}

func (p *fakePoller) wake() {}

func (s *fakeSocket) write(data []byte)    { s.requests += strings.Count(string(data), " HTTP/1.1\r\n") }
func (s *fakeSocket) unacknowledged() bool { return s.unacked }
func (s *fakeSocket) resetOnClose()        { s.reset = true }
func (s *fakeSocket) close()               { s.closed = true }
func (s *fakeSocket) busy() bool           { return s.conn.sent.Len() > 0 }
func (s *fakeSocket) answer()              { s.conn.onInput([]byte(okReply), nil) }

// A fakeReporter has a clock that the test sets, and counts what it is told.
type fakeReporter struct {
	now    time.Duration
	counts counts
}

func (f *fakeReporter) Now() time.Duration                            { return f.now }
func (f *fakeReporter) Sending(*loadgen.Request)                      {}
func (f *fakeReporter) CountResend(*loadgen.Request, time.Duration)   { f.counts[record.Resent]++ }
func (f *fakeReporter) CountPoolWait(*loadgen.Request, time.Duration) { f.counts[record.PoolWaits]++ }

func (f *fakeReporter) Report(r *loadgen.Request, result loadgen.Result, now time.Duration) {
	switch {
	case now > r.Deadline: // it has timed out
	case result.Outcome == loadgen.OK:
		f.counts[record.OK]++
	case result.Outcome == loadgen.Failed:
		f.counts[record.Failed]++
		if result.Cause == loadgen.Reset {
			f.counts[record.Reset]++
		}
	}
}

// A testPool is a pool on a fakePoller, whose dials succeed at once. Its timeout is a second.
type testPool struct {
	*pool
	fakeReporter
	fake *fakePoller
}

func newTestPool(t *testing.T, yaml string) *testPool {
	plan := evenPlan(1, time.Hour)
	d := New(settings.Must[endpoint.HTTP](`{url: "http://127.0.0.1/", `+yaml+`}`), nil).(*driver)
	l, err := d.newLoop(plan, mustNew(t, plan).Streams())
	if err != nil {
		t.Fatal(err)
	}
	p := &testPool{pool: l.pools[0], fakeReporter: fakeReporter{counts: counts{}}, fake: &fakePoller{}}
	l.poller, l.reporter = p.fake, &p.fakeReporter
	p.advance(0)
	return p
}

// advance moves the clock, and does what the event loop does.
func (p *testPool) advance(by time.Duration) {
	p.now += by
	p.sweep(p.now)
	cancelled, cancel := context.WithCancel(context.Background())
	cancel() // so that no dial reaches the network
	for {
		p.dispatch(cancelled, p.now)
		if p.dialing == 0 {
			return
		}
		<-p.loop.dialed
		p.finishDial(dialResult{}, p.now)
	}
}

// offer sends a request that may take so long.
func (p *testPool) offer(limit time.Duration) {
	p.enqueue(&loadgen.Request{At: p.now, Deadline: p.now + limit}, p.now)
	p.advance(0)
}

func (p *testPool) busy() (sockets []*fakeSocket) {
	for _, s := range p.fake.sockets {
		if s.busy() {
			sockets = append(sockets, s)
		}
	}
	return sockets
}

func (p *testPool) answerAll() {
	for _, s := range p.busy() {
		s.answer()
	}
	p.advance(0)
}

func TestLoadIsSpreadOverMinConnections(t *testing.T) {
	for yaml, want := range map[string]int{"": 32, "min_connections: 8": 8, "connections: 4": 4, "min_connections: 1": 1} {
		p := newTestPool(t, yaml)
		for range 3200 {
			p.offer(time.Second)
			p.answerAll()
		}
		if len(p.fake.sockets) != want {
			t.Errorf("{%s} opened %d connections, want %d", yaml, len(p.fake.sockets), want)
		}
		for i, s := range p.fake.sockets {
			if share := 3200 / want; s.requests < share*9/10 || s.requests > share*11/10 {
				t.Errorf("{%s}: connection %d took %d requests, want about %d", yaml, i, s.requests, share)
			}
		}
	}
}

func TestNoSpareConnectionIsOpenedToAServerThatKeepsNone(t *testing.T) {
	p := newTestPool(t, "")
	for range 10 {
		p.offer(time.Second)
		p.busy()[0].conn.onInput([]byte("HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n"), nil)
		p.advance(ms)
	}
	if len(p.fake.sockets) != 10 {
		t.Errorf("%d connections for 10 requests", len(p.fake.sockets))
	}
}

func TestAConnectionIsNotKeptAfterARequestThatSaysClose(t *testing.T) {
	p := newTestPool(t, "headers: {connection: close}")
	p.offer(time.Second)
	p.answerAll()
	if len(p.conns) != 0 {
		t.Errorf("%d connections are open", len(p.conns))
	}
}

func TestWhenAConnectionIsHungUp(t *testing.T) {
	for name, c := range map[string]struct {
		yaml   string
		second time.Duration // when a second request is offered, if at all
		limit  time.Duration
		want   time.Duration
	}{
		"at the timeout":              {"", 0, time.Second, time.Second},
		"at an attempt's deadline":    {"", 0, 200 * ms, 200 * ms},
		"once all pipelined are late": {"connections: 1, pipeline: 2", 300 * ms, time.Second, 1300 * ms},
		"much later, if told to wait": {"on_timeout: wait", 0, time.Second, 10 * time.Second},
	} {
		p := newTestPool(t, c.yaml)
		p.offer(c.limit)
		if c.second > 0 {
			p.advance(c.second)
			p.offer(c.limit)
		}
		s := p.fake.sockets[0]
		for !s.closed && p.now < time.Minute {
			p.advance(ms)
		}
		if p.now != c.want+ms || !s.reset {
			t.Errorf("%s: closed at %v, want just after %v; reset: %v", name, p.now, c.want, s.reset)
		}
	}
}

func TestHangingUpAtTheCapCostsOneConnectionEachTimeout(t *testing.T) {
	p := newTestPool(t, "connections: 10")
	for range 5000 {
		p.offer(time.Second)
		p.advance(ms)
	}
	if n := len(p.fake.sockets); n != 50 {
		t.Errorf("%d connections in 5 timeouts with a cap of 10", n)
	}
}

func TestHungUpConnectionsAreReplacedAtABoundedRate(t *testing.T) {
	p := newTestPool(t, "connections: 100")
	for range 200 { // 20,000 a second, each of which times out
		for range 20 {
			p.offer(2 * ms)
		}
		p.advance(ms)
	}
	if n, most := len(p.fake.sockets), 100+int(p.now/redialGap); n > most || n < most*9/10 {
		t.Errorf("%d connections, want at most %d and nearly that", n, most)
	}
	if p.loop.incidents.poolWaits == 0 || !p.loop.incidents.redialsLimited {
		t.Error("the limit would not be reported")
	}
}

func TestWhichClosesAreFollowedByAResend(t *testing.T) {
	for name, c := range map[string]struct {
		method                   string
		fresh, unacked, dropping bool
		after                    time.Duration
		partial                  string
		err                      error
		resent                   bool
	}{
		"a kept connection closes":                {err: io.EOF, resent: true},
		"it is reset":                             {err: syscall.ECONNRESET, resent: true},
		"a PUT":                                   {method: "PUT", err: io.EOF, resent: true},
		"a POST":                                  {method: "POST", unacked: true, err: io.EOF},
		"a new connection closes":                 {fresh: true, unacked: true, err: io.EOF},
		"long after the request":                  {after: 300 * ms, err: io.EOF},
		"after part of a reply":                   {partial: "HTTP/1.1 2", err: syscall.ECONNRESET},
		"on a server that drops requests":         {dropping: true, err: io.EOF},
		"there, but before the request arrived":   {dropping: true, unacked: true, err: io.EOF, resent: true},
		"there, by a reset, which proves nothing": {dropping: true, unacked: true, err: syscall.ECONNRESET},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newTestPool(t, `method: "`+c.method+`"`)
				if !c.fresh {
					p.offer(time.Second)
					p.answerAll()
				}
				p.dropsRequests = c.dropping
				p.offer(time.Second)
				p.advance(c.after)
				s := p.busy()[0]
				s.unacked = c.unacked
				s.conn.onInput([]byte(c.partial), c.err)
				p.advance(0)
				got := p.counts
				if (got[record.Resent] == 1) != c.resent || got[record.Resent]+got[record.Reset] != 1 {
					t.Errorf("counts = %v, want resent: %v", got, c.resent)
				}
				if newest := p.fake.sockets[len(p.fake.sockets)-1]; c.resent && !newest.busy() {
					t.Error("it was not resent on a new connection")
				}
			})
		})
	}
}

func TestAServerThatCrashesOnSomeRequestsCannotHideBehindResends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newTestPool(t, "")
		rng := rand.New(rand.NewPCG(1, 2))
		var crashes int64
		for range 5000 {
			p.offer(time.Second)
			for len(p.busy()) > 0 {
				if s := p.busy()[0]; rng.IntN(10) == 0 {
					crashes++
					s.conn.onInput(nil, io.EOF)
				} else {
					s.answer()
				}
				p.advance(0)
			}
		}
		if got := p.counts; got[record.Failed] < crashes*9/10 || got[record.Failed]+got[record.Resent] != crashes {
			t.Errorf("%d crashes gave %v", crashes, got)
		}
	})
}

func TestOnlyAServerThatClosesIdleConnectionsTooIsExcused(t *testing.T) {
	for closesIdle, wantResent := range map[bool]int64{false: 2, true: 20} {
		synctest.Test(t, func(t *testing.T) {
			p := newTestPool(t, "")
			for range 20 {
				for range 100 {
					p.offer(time.Second)
					p.answerAll()
				}
				if closesIdle {
					p.conns[0].onInput(nil, io.EOF)
				}
				p.offer(time.Second)
				p.busy()[0].conn.onInput(nil, io.EOF)
				p.advance(0)
				p.answerAll()
			}
			if got := p.counts; got[record.Resent] != wantResent || got[record.Reset] != 20-wantResent {
				t.Errorf("closes idle ones: %t; got %v, want %d of 20 resent", closesIdle, got, wantResent)
			}
		})
	}
}

func TestARequestAllocatesNothing(t *testing.T) {
	p := newTestPool(t, `outcomes: [{body_lacks: ok, is: wrong}], min_connections: 1`)
	p.offer(time.Second)
	p.answerAll()
	c, replies := p.conns[0], realisticReplies(1001, false)
	c.socket = silentSocket{}
	ctx, request := t.Context(), &loadgen.Request{Deadline: time.Hour}
	allocations := testing.AllocsPerRun(len(replies)-1, func() {
		p.enqueue(request, 0)
		p.dispatch(ctx, 0)
		c.onInput(replies[0], nil)
		replies = replies[1:]
	})
	if p.counts[record.OK] != 1002 {
		t.Errorf("counts = %v", p.counts)
	}
	if allocations != 0 {
		t.Errorf("%v allocations for each request", allocations)
	}
}

type silentSocket struct{ socket }

func (silentSocket) write([]byte) {}
