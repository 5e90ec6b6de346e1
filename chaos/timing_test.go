package chaos

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/chaos/proxy"
)

// These tests run the real proxy and toxiproxy's links over in-memory connections,
// on synctest's clock. No time passes but what a fault adds, so the bounds are
// exact however busy the machine is.

// A pipeListener is a net.Listener whose connections are net.Pipes.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func newPipeListener() pipeListener { return pipeListener{make(chan net.Conn), make(chan struct{})} }

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l.conns <- far
	return near, nil
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

// newPipeEcho returns an echo, and what opens a connection to it.
func newPipeEcho(t *testing.T) (e *echo, dial func() net.Conn) {
	front, back := newPipeListener(), newPipeListener()
	e = serveEcho(t, back, must(proxy.Serve(front, proxy.Config{Name: "redis", Dial: back.dial})))
	return e, func() net.Conn { return must(front.dial(t.Context(), "", "")) }
}

func timeRoundTrip(t *testing.T, conn net.Conn, size int) time.Duration {
	t.Helper()
	began := time.Now()
	if err := roundTrip(conn, randomBytes(size)); err != nil {
		t.Error(err)
	}
	return time.Since(began)
}

func TestRepliesTakeExactlyAsLongAsTheFaultsSay(t *testing.T) {
	const (
		latency = "kind: redis_latency, latency: 40ms"
		limit   = "kind: redis_bandwidth, per_second: 500KB"
		size    = 100_000 // several chunks, whose delays must overlap
	)
	for name, c := range map[string]struct {
		faults []string
		want   time.Duration
	}{
		"latency":                   {[]string{latency}, 40 * time.Millisecond},
		"latencies add up":          {[]string{latency, "kind: db_latency, latency: 30ms"}, 70 * time.Millisecond},
		"bandwidth":                 {[]string{limit}, 200 * time.Millisecond},
		"the lowest bandwidth wins": {[]string{limit, "kind: db_bandwidth, per_second: 1MB"}, 200 * time.Millisecond},
		"latency and bandwidth":     {[]string{latency, limit}, 240 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e, dial := newPipeEcho(t)
				var undos []func()
				for _, fault := range c.faults {
					undos = append(undos, e.apply(t, fault))
				}
				// Two connections at once, since each has the bandwidth to itself.
				var clients sync.WaitGroup
				for range 2 {
					clients.Go(func() {
						if took := timeRoundTrip(t, dial(), size); took != c.want {
							t.Errorf("took %s, want %s", took, c.want)
						}
					})
				}
				clients.Wait()
				for _, undo := range undos {
					undo()
				}
				if took := timeRoundTrip(t, dial(), size); took != 0 {
					t.Errorf("took %s with no fault", took)
				}
			})
		})
	}
}

func TestJitterFillsItsRangeAndKeepsTheMean(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, dial := newPipeEcho(t)
		conn := dial()
		defer e.apply(t, "kind: redis_latency, latency: 40ms, jitter: 10ms")()
		defer e.apply(t, "kind: db_latency, latency: 30ms")()
		const trips, ms = 1000, time.Millisecond
		began := time.Now()
		var took []time.Duration
		for range trips {
			took = append(took, timeRoundTrip(t, conn, 1))
		}
		least, most, mean := slices.Min(took), slices.Max(took), time.Since(began)/trips
		if least < 60*ms || least > 61*ms || most < 79*ms || most > 80*ms || (mean-70*ms).Abs() > ms {
			t.Errorf("took %s to %s, mean %s; want 60ms to 80ms, mean 70ms", least, most, mean)
		}
	})
}

// Bytes go around the link once no fault is in force, and must not overtake those that are still in it.
func TestBytesStayInOrderAsFaultsComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, dial := newPipeEcho(t)
		conn, message := dial(), randomBytes(1<<20)
		var sender sync.WaitGroup
		defer sender.Wait()
		defer conn.Close()
		sender.Go(func() {
			for part := range slices.Chunk(message, 1<<14) {
				undo := proxy.Impairment{Delay: time.Hour}.Apply(e.Proxy)
				_, _ = conn.Write(part[:len(part)/2]) // the reader finds what is missing
				synctest.Wait()
				_ = undo()
				for piece := range slices.Chunk(part[len(part)/2:], 1<<10) {
					_, _ = conn.Write(piece)
				}
			}
		})
		if err := expect(conn, message); err != nil {
			t.Error(err)
		}
	})
}
