package http1

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
	"github.com/cachedrill/cachedrill/loadgen/internal/runtest"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ms = time.Millisecond

type counts = runtest.Counts

// evenPlan is one evenly spaced stream, so that counts are exact.
func evenPlan(rate units.Rate, duration time.Duration) loadgen.Plan {
	return loadgen.Plan{
		Streams:  []loadgen.Stream{{Name: "s", Rate: loadgen.Steady(rate), Arrivals: "uniform"}},
		Keyspace: 1000, Duration: duration, Timeout: time.Second, Interval: time.Second, Seed: 1,
	}
}

func mustNew(t *testing.T, p loadgen.Plan) *loadgen.Generator {
	g, err := loadgen.New(p)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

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
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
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
func serveRaw(t *testing.T, handle func(n int64, c *net.TCPConn) bool) endpoint.HTTP {
	var requests atomic.Int64
	return httpTo("http://" + accept(t, func(c *net.TCPConn) {
		for in := bufio.NewReader(c); ; {
			if _, err := http.ReadRequest(in); err != nil {
				return
			}
			if keepOpen := handle(requests.Add(1), c); !keepOpen {
				return
			}
		}
	}))
}

func httpTo(url string) endpoint.HTTP {
	return endpoint.HTTP{HTTPRequest: loadgen.HTTPRequest{URL: url}}
}

// burst is n requests in a fifth of a second, with time to spare for each.
func burst(n units.Rate) loadgen.Plan {
	p := evenPlan(5*n, 200*ms)
	p.Timeout = 20 * time.Second
	return p
}

type httpRun struct {
	runtest.Timeline
	notes string
}

// A runFunc runs a plan against a server.
type runFunc func(loadgen.Plan, endpoint.HTTP) httpRun

// onEachPoller runs a test with the system's own poller, and with the portable one.
func onEachPoller(t *testing.T, test func(t *testing.T, run runFunc)) {
	t.Parallel()
	for _, portable := range []bool{false, true} {
		t.Run(fmt.Sprint("portable=", portable), func(t *testing.T) {
			t.Parallel()
			test(t, func(p loadgen.Plan, h endpoint.HTTP) (r httpRun) {
				g := mustNew(t, p)
				d := New(h, nil).(*driver)
				d.raceWindow = time.Hour
				if portable {
					d.newPoller = newPortablePoller
				}
				if err := g.Run(t.Context(), time.Now().Add(100*ms), d, r.Add); err != nil {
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
	errorStatus := counts{record.Failed: 20, record.Reset: 0, record.Malformed: 0, record.Refused: 0}
	cases := []struct {
		name, reply string
		hangUp      bool
		want        counts
		cause       string
	}{
		{"chunked", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n", false, ok, ""},
		{"close-delimited", "HTTP/1.0 200 OK\r\n\r\nbody", true, ok, ""},
		{"bodiless", "HTTP/1.1 204 No Content\r\n\r\n", false, ok, ""},
		{"503", "HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n", false, errorStatus, "status 503"},
		{"truncated", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nbo", true, malformed, "answer cut short"},
		{"not HTTP", "-ERR unknown command\r\n", false, malformed, "answer is not valid HTTP/1.1"},
		{"bare line feeds", "HTTP/1.1 200 OK\nContent-Length: 2\n\nok", false, malformed, "answer is not valid HTTP/1.1"},
		{"too large", "HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n", false, malformed, "body over max_body"},
		{"closed", "", true, reset, "connection closed without an answer"},
		{"reset", "", true, reset, "connection reset"},
	}
	onEachPoller(t, func(t *testing.T, run runFunc) {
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
				r.Expect(t, c.want)
				if c.cause != "" {
					r.ExpectCauses(t, map[string]int64{c.cause: 20})
				}
				if seen.Load() != 20 {
					t.Errorf("the server saw %d requests of 20", seen.Load())
				}
			})
		}
	})
}

func TestRefusedAndRetried(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		// Nothing can listen on the local end of a connection that we hold.
		held, err := net.Dial("tcp", strings.TrimPrefix(serveRaw(t, nil).URL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer held.Close()
		p := burst(20)
		p.Retries = &loadgen.Retries{Attempts: 2}
		r := run(p, httpTo("http://user:hunter2@"+held.LocalAddr().String()))
		r.Expect(t, counts{record.Failed: 20, record.Refused: 20, record.Retries: 40})
		r.expectNote(t, "the first time: connection refused.")
		r.ExpectCauses(t, map[string]int64{"connection refused": 20})
	})
}

func TestLostRequestsTimeOutAndDelayNoOthers(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		p := burst(100)
		p.Timeout = 2 * time.Second
		r := run(p, serveRaw(t, func(n int64, c *net.TCPConn) bool {
			if n%10 != 0 {
				fmt.Fprint(c, okReply)
			}
			return true
		}))
		r.Expect(t, counts{record.OK: 90, record.TimedOut: 10, record.PoolWaits: 0})
		if p95 := r.Latency().Percentile(95); p95 < p.Timeout {
			t.Errorf("p95 = %v, under the timeout", p95)
		}
	})
}

func TestSilentTargetIsBlamedAndFoundAgain(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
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
		r.Expect(t, counts{record.Offered: 300, record.Unsent: 0, record.Failed: 0})
		if r.Count(record.TimedOut) < 4 || r.Count(record.PoolWaits) < 150 ||
			r.Timeline[2].Streams[0].Counts[record.OK] != 100 {
			t.Errorf("timeline = %+v", r.Timeline)
		}
		r.expectNote(t, "cap of 4 connections")
	})
}

func TestOverloadedTargetStillShowsWhatItServes(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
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
		h.Connections, h.OnTimeout = 100, endpoint.Wait
		r := run(evenPlan(250, 4*time.Second), h)
		r.Expect(t, counts{record.Offered: 1000, record.Failed: 0})
		// The server goes on for a fifth second, in which nothing is recorded.
		if completed := r.Count(record.Completed); completed < served.Load()*6/10 || completed > 205 {
			t.Errorf("%d completed of %d served", completed, served.Load())
		}
	})
}

func TestPipelining(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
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
		h := settings.Must[endpoint.HTTP](`{connections: 2, pipeline: 16, outcomes: [{body_lacks: "<{key}>", is: wrong}]}`)
		h.URL = server.URL + "/{key}"
		run(burst(1000), h).Expect(t, counts{record.OK: 1000})
		if seen.Load() != 1000 || conns.Load() > 2 {
			t.Errorf("the server saw %d requests on %d connections", seen.Load(), conns.Load())
		}
		p := burst(1)
		p.Streams[0].Keys.IDs = []string{strings.Repeat("x", 6<<20)} // more than a socket takes at once
		p.Streams[0].Request = ownRequest(`{url: /echo, body: "<{key}>"}`)
		r := run(p, h)
		r.Expect(t, counts{record.OK: 1})
		r.expectNote(t, "orders replies")
	})
}

func TestASlowAnswerHoldsUpOnlyItsOwnBatch(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		var seen atomic.Int64
		release := make(chan struct{})
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			if seen.Add(1) == 1 {
				<-release
			}
		}))
		defer server.Close()
		defer close(release)
		h := settings.Must[endpoint.HTTP](`{pipeline: 64, pipeline_batch: 4}`)
		h.URL = server.URL + "/{key}"
		p := burst(20)
		p.Timeout = time.Second
		p.Streams[0].Rate, p.Streams[0].Until = loadgen.Steady(1e6), 20*time.Microsecond
		run(p, h).Expect(t, counts{record.OK: 16, record.TimedOut: 4})
	})
}

func TestRequestsBehindAClosingReplyMoveOn(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		h := serveRaw(t, func(_ int64, c *net.TCPConn) bool {
			fmt.Fprint(c, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
			_, _ = io.Copy(io.Discard, c)
			return false
		})
		h.Connections, h.Pipeline = 1, 8
		p := burst(20)
		p.Streams[0].Rate, p.Streams[0].Until = loadgen.Steady(1e6), 20*time.Microsecond
		r := run(p, h)
		r.Expect(t, counts{record.OK: 20})
		r.expectNote(t, "did not process")
	})
}

func TestImpossibleRateIsTheGeneratorsFault(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		h := serveRaw(t, func(_ int64, c *net.TCPConn) bool {
			fmt.Fprint(c, okReply)
			return true
		})
		h.Connections = 8
		r := run(evenPlan(5e6, 500*ms), h)
		r.Expect(t, counts{record.Offered: 2.5e6, record.Failed: 0, record.PoolWaits: 0})
		if r.Count(record.OK) == 0 || r.Count(record.Unsent) < 2e6 {
			t.Errorf("counts = %v", r.Timeline[0].Streams[0].Counts)
		}
	})
}
