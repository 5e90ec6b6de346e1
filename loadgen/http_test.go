package loadgen

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const okReply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// accept calls serve for each connection to the address that it returns.
func accept(t *testing.T, serve func(*net.TCPConn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	t.Cleanup(func() { listener.Close(); group.Wait() })
	group.Go(func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			group.Go(func() {
				defer c.Close()
				serve(c.(*net.TCPConn))
			})
		}
	})
	return listener.Addr().String()
}

// serveRaw calls handle for each request, numbered from 1, and hangs up when it
// returns false.
func serveRaw(t *testing.T, handle func(n int64, c *net.TCPConn) bool) HTTP {
	var requests atomic.Int64
	return httpTo("http://" + accept(t, func(c *net.TCPConn) {
		for in := bufio.NewReader(c); ; {
			if _, err := http.ReadRequest(in); err != nil || !handle(requests.Add(1), c) {
				return
			}
		}
	}))
}

func httpTo(url string) HTTP { return HTTP{HTTPRequest: HTTPRequest{URL: url}} }

// burst is n requests in a fifth of a second, with time to spare for each.
func burst(n units.Rate) Plan {
	p := evenPlan(5*n, 200*ms)
	p.Timeout = 20 * time.Second
	return p
}

type httpRun struct {
	timeline
	notes string
}

// onEachWire runs a test with the system's own wire, and with the portable one.
func onEachWire(t *testing.T, test func(t *testing.T, run func(Plan, HTTP) httpRun)) {
	t.Parallel()
	for _, portable := range []bool{false, true} {
		t.Run(fmt.Sprint("portable=", portable), func(t *testing.T) {
			t.Parallel()
			test(t, func(p Plan, h HTTP) (r httpRun) {
				g := mustNew(t, p)
				g.portable, g.raceWindow = portable, time.Hour
				if err := g.Run(t.Context(), time.Now().Add(100*ms), NewHTTPDriver(h, nil), r.add); err != nil {
					t.Fatal(err)
				}
				r.notes = strings.Join(g.Notes(), "\n")
				return r
			})
		})
	}
}

func (r httpRun) expectNote(t *testing.T, text string) {
	t.Helper()
	if !strings.Contains(r.notes, text) {
		t.Errorf("notes %q lack %q", r.notes, text)
	}
}

func TestFramingAndFailures(t *testing.T) {
	ok, malformed := counts{record.OK: 20}, counts{record.Failed: 20, record.Malformed: 20, record.Reset: 0}
	reset := counts{record.Failed: 20, record.Reset: 20, record.Malformed: 0, record.Completed: 0}
	cases := []struct {
		name, reply string
		hangUp      bool
		want        counts
		cause       string
	}{
		{"chunked", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n", false, ok, ""},
		{"close-delimited", "HTTP/1.0 200 OK\r\n\r\nbody", true, ok, ""},
		{"bodiless", "HTTP/1.1 204 No Content\r\n\r\n", false, ok, ""},
		{"503", "HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n", false, counts{record.Failed: 20, record.Reset: 0, record.Malformed: 0, record.Refused: 0}, "status 503"},
		{"truncated", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nbo", true, malformed, "answer cut short"},
		{"not HTTP", "-ERR unknown command\r\n", false, malformed, "answer is not valid HTTP/1.1"},
		{"bare line feeds", "HTTP/1.1 200 OK\nContent-Length: 2\n\nok", false, malformed, "answer is not valid HTTP/1.1"},
		{"too large", "HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n", false, malformed, "body over max_body"},
		{"closed", "", true, reset, "connection closed without an answer"},
		{"reset", "", true, reset, "connection reset"},
	}
	onEachWire(t, func(t *testing.T, run func(Plan, HTTP) httpRun) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				var seen atomic.Int64
				r := run(burst(20), serveRaw(t, func(_ int64, conn *net.TCPConn) bool {
					seen.Add(1)
					fmt.Fprint(conn, c.reply)
					if c.name == "reset" {
						_ = conn.SetLinger(0)
					}
					return !c.hangUp
				}))
				r.expect(t, c.want)
				if c.cause != "" {
					r.expectCauses(t, map[string]int64{c.cause: 20})
				}
				if seen.Load() != 20 {
					t.Errorf("the server saw %d requests of 20", seen.Load())
				}
			})
		}
	})
}

func TestRefusedAndRetried(t *testing.T) {
	onEachWire(t, func(t *testing.T, run func(Plan, HTTP) httpRun) {
		// Nothing can listen on the local end of a connection that we hold.
		held, err := net.Dial("tcp", strings.TrimPrefix(serveRaw(t, nil).URL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer held.Close()
		p := burst(20)
		p.Retries = &Retries{Attempts: 2}
		r := run(p, httpTo("http://user:hunter2@"+held.LocalAddr().String()))
		r.expect(t, counts{record.Failed: 20, record.Refused: 20, record.Retries: 40})
		r.expectNote(t, "the first time: connection refused.")
		r.expectCauses(t, map[string]int64{"connection refused": 20})
	})
}

func TestLostRequestsTimeOutAndDelayNoOthers(t *testing.T) {
	onEachWire(t, func(t *testing.T, run func(Plan, HTTP) httpRun) {
		p := burst(100)
		p.Timeout = 2 * time.Second
		r := run(p, serveRaw(t, func(n int64, c *net.TCPConn) bool {
			if n%10 != 0 {
				fmt.Fprint(c, okReply)
			}
			return true
		}))
		r.expect(t, counts{record.OK: 90, record.TimedOut: 10, record.PoolWaits: 0})
		if p95 := r.latency().Percentile(95); p95 < p.Timeout {
			t.Errorf("p95 = %v, under the timeout", p95)
		}
	})
}

func TestSilentTargetIsBlamedAndFoundAgain(t *testing.T) {
	onEachWire(t, func(t *testing.T, run func(Plan, HTTP) httpRun) {
		p := evenPlan(100, 3*time.Second)
		p.Timeout = 2 * time.Second
		h := serveRaw(t, func(n int64, c *net.TCPConn) bool {
			if n > 4 {
				fmt.Fprint(c, okReply)
			}
			return true
		})
		h.Connections = 4
		r := run(p, h)
		r.expect(t, counts{record.Offered: 300, record.Unsent: 0, record.Failed: 0})
		if r.count(record.TimedOut) < 4 || r.count(record.PoolWaits) < 150 || r.timeline[2].Streams[0].Counts[record.OK] != 100 {
			t.Errorf("timeline = %+v", r.timeline)
		}
		r.expectNote(t, "cap of 4 connections")
	})
}

func TestOverloadedTargetStillShowsWhatItServes(t *testing.T) {
	onEachWire(t, func(t *testing.T, run func(Plan, HTTP) httpRun) {
		var served atomic.Int64
		worker := time.NewTicker(20 * ms)
		t.Cleanup(worker.Stop)
		h := serveRaw(t, func(_ int64, c *net.TCPConn) bool {
			select {
			case <-worker.C:
			case <-t.Context().Done():
			}
			served.Add(1)
			fmt.Fprint(c, okReply)
			return true
		})
		h.Connections, h.OnTimeout = 100, Wait
		r := run(evenPlan(250, 4*time.Second), h)
		r.expect(t, counts{record.Offered: 1000, record.Failed: 0})
		// The server goes on for a fifth second, in which nothing is recorded.
		if completed := r.count(record.Completed); completed < served.Load()*6/10 || completed > 205 {
			t.Errorf("%d completed of %d served", completed, served.Load())
		}
	})
}

func TestPipelining(t *testing.T) {
	onEachWire(t, func(t *testing.T, run func(Plan, HTTP) httpRun) {
		var seen, conns atomic.Int64
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			seen.Add(1)
			fmt.Fprintf(w, "<%s>%s", r.URL.Path[1:], body)
		}))
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				conns.Add(1)
			}
		}
		server.Start()
		defer server.Close()
		h := settings.Must[HTTP](fmt.Sprintf(`{url: "%s/{key}", connections: 2, pipeline: 16, outcomes: [{body_lacks: "<{key}>", is: wrong}]}`, server.URL))
		run(burst(1000), h).expect(t, counts{record.OK: 1000})
		if seen.Load() != 1000 || conns.Load() > 2 {
			t.Errorf("the server saw %d requests on %d connections", seen.Load(), conns.Load())
		}
		p := burst(1)
		p.Streams[0].Keys.IDs = []string{strings.Repeat("x", 6<<20)} // more than a socket takes at once
		p.Streams[0].Request = ownRequest(`{url: /echo, body: "<{key}>"}`)
		r := run(p, h)
		r.expect(t, counts{record.OK: 1})
		r.expectNote(t, "orders replies")
	})
}

func TestRequestsBehindAClosingReplyMoveOn(t *testing.T) {
	onEachWire(t, func(t *testing.T, run func(Plan, HTTP) httpRun) {
		h := serveRaw(t, func(_ int64, c *net.TCPConn) bool {
			fmt.Fprint(c, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
			_, _ = io.Copy(io.Discard, c)
			return false
		})
		h.Connections, h.Pipeline = 1, 8
		p := burst(20)
		p.Streams[0].Rate, p.Streams[0].Until = Steady(1e6), 20*time.Microsecond
		r := run(p, h)
		r.expect(t, counts{record.OK: 20})
		r.expectNote(t, "did not process")
	})
}

func TestImpossibleRateIsTheGeneratorsFault(t *testing.T) {
	onEachWire(t, func(t *testing.T, run func(Plan, HTTP) httpRun) {
		h := serveRaw(t, func(_ int64, c *net.TCPConn) bool {
			fmt.Fprint(c, okReply)
			return true
		})
		h.Connections = 8
		r := run(evenPlan(5e6, 500*ms), h)
		r.expect(t, counts{record.Offered: 2.5e6, record.Failed: 0, record.PoolWaits: 0})
		if r.count(record.OK) == 0 || r.count(record.Unsent) < 2e6 {
			t.Errorf("counts = %v", r.timeline[0].Streams[0].Counts)
		}
	})
}
