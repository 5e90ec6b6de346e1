package http1

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
	"github.com/cachedrill/cachedrill/loadgen/internal/runtest"
	"github.com/cachedrill/cachedrill/record"
)

// servePlainAndSecure runs a test against a handler, with and without TLS.
func servePlainAndSecure(t *testing.T, handler func() http.HandlerFunc, test func(endpoint.HTTP)) {
	plain := httptest.NewServer(handler())
	defer plain.Close()
	for _, server := range []*httptest.Server{plain, secureServer(t, handler(), func(*httptest.Server) {})} {
		h := httpTo(server.URL)
		h.Insecure = true
		test(h)
	}
}

func TestAnAbandonedAttemptIsCancelledOnTheServer(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		// The first request hangs until its client goes, and the rest wait for that.
		// So the retry is answered only if the first attempt was hung up on.
		handler := func() http.HandlerFunc {
			var seen atomic.Int64
			gone := make(chan struct{})
			return func(_ http.ResponseWriter, r *http.Request) {
				if n := seen.Add(1); n == 1 {
					<-r.Context().Done()
					close(gone)
				}
				<-gone
			}
		}
		servePlainAndSecure(t, handler, func(h endpoint.HTTP) {
			p := burst(1)
			p.Retries = &loadgen.Retries{Attempts: 20, After: 200 * ms}
			run(p, h).Expect(t, counts{record.OK: 1})
		})
	})
}

func TestAServerThatClosesAfterEachAnswerLosesNothing(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		config := secureServer(t, http.NotFound, func(*httptest.Server) {}).TLS
		for _, scheme := range []string{"http", "https"} {
			h := httpTo(scheme + "://" + accept(t, func(link *net.TCPConn) {
				var c net.Conn = link
				if scheme == "https" {
					c = tls.Server(link, config)
				}
				if _, err := http.ReadRequest(bufio.NewReader(c)); err == nil {
					fmt.Fprint(c, okReply)
					_, _ = c.Read(make([]byte, 1)) // so that the close always meets the next request
				}
			}))
			h.Insecure, h.Connections = true, 1
			r := run(burst(10), h)
			r.Expect(t, counts{record.OK: 10, record.Resent: 9, record.Retries: 0})
			r.expectNote(t, "9 in all. The server may have read 9")
		}
	})
}

func TestStatusesAreCountedByStream(t *testing.T) {
	t.Setenv("API_TOKEN", "hunter2")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	}))
	defer server.Close()
	p := burst(4)
	p.Streams = append(p.Streams, p.Streams[0])
	p.Streams[0].Keys.IDs = []string{"401"}
	p.Streams[1].Name, p.Streams[1].Keys.IDs = "strict", []string{"404"}
	p.Streams[1].Request = ownRequest(`outcomes: [{status: 404, is: failed}]`)
	g := mustNew(t, p)
	var tl runtest.Timeline
	url := server.URL + "/{key}?t=${API_TOKEN}"
	if err := g.Run(t.Context(), time.Now().Add(100*ms), New(httpTo(url), nil), tl.Add); err != nil {
		t.Fatal(err)
	}
	for i, want := range []map[string]int64{{"401": 4}, {"404": 4}} {
		if got := tl[0].Streams[i].Statuses; !maps.Equal(got, want) {
			t.Errorf("stream %d has statuses %v, want %v", i, got, want)
		}
	}
	tl.ExpectCauses(t, map[string]int64{"status 401": 4, "status 404 judged a failure": 4})
	if want := map[string]string{"strict": server.URL + "/404?t=${API_TOKEN}"}; !maps.Equal(g.NotFoundURLs(), want) {
		t.Errorf("NotFoundURLs = %v, want %v", g.NotFoundURLs(), want)
	}
}

func TestAServerThatCannotBeSpokenToIsNamed(t *testing.T) {
	const settingsFrame = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	onEachPoller(t, func(t *testing.T, run runFunc) {
		base := secureServer(t, http.NotFound, func(*httptest.Server) {}).TLS
		secure := func(change func(*tls.Config)) string {
			config := base.Clone()
			change(config)
			return "https://" + accept(t, func(link *net.TCPConn) {
				_, _ = tls.Server(link, config).Read(make([]byte, 1))
				_ = link.CloseWrite()
				_, _ = io.Copy(io.Discard, link)
			})
		}
		answering := func(text string) string {
			return accept(t, func(link *net.TCPConn) {
				_, _ = link.Read(make([]byte, 1))
				fmt.Fprint(link, text)
				_, _ = io.Copy(io.Discard, link)
			})
		}
		for _, c := range []struct{ url, cause string }{
			{"http://" + answering(settingsFrame), "server speaks only HTTP/2"},
			{secure(func(c *tls.Config) { c.NextProtos = []string{"h2"} }), "server speaks only HTTP/2"},
			{secure(func(c *tls.Config) { c.NextProtos = []string{"h2", "http/1.1"} }), "connection closed without an answer"},
			{secure(func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert }), "TLS client certificate required"},
			{"https://" + answering(okReply), "server does not speak TLS"},
		} {
			h := httpTo(c.url)
			h.Insecure = true
			run(burst(3), h).ExpectCauses(t, map[string]int64{c.cause: 3})
		}
	})
}

func TestRulesSeeTheDecodedBody(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		var compressed bytes.Buffer
		w := gzip.NewWriter(&compressed)
		fmt.Fprint(w, strings.Repeat("loading ", 100))
		w.Close()
		body := compressed.Bytes()
		h := serveRaw(t, func(_ int64, c *net.TCPConn) bool {
			fmt.Fprintf(c, "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
			return true
		})
		h.Headers = map[string]string{"Accept-Encoding": "gzip"}
		h.Outcomes = []loadgen.Rule{{BodyContains: "loading loading", Is: "degraded"}}
		run(burst(5), h).Expect(t, counts{record.Degraded: 5})
	})
}
