package http1

import (
	"bufio"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
	"github.com/cachedrill/cachedrill/record"
)

func secureServer(t *testing.T, handler http.HandlerFunc, prepare func(*httptest.Server)) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	prepare(server)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func TestCertificates(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		server := secureServer(t, http.NotFound, func(*httptest.Server) {})
		h := httpTo(server.URL)
		r := run(burst(5), h)
		r.Expect(t, counts{record.Refused: 5})
		r.expectNote(t, "certificate")
		r.ExpectCauses(t, map[string]int64{"TLS certificate not trusted": 5})

		h.Insecure = true
		run(burst(5), h).Expect(t, counts{record.NotFound: 5})

		h.Insecure = false
		h.CAFile = fileOf(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
		run(burst(5), h).Expect(t, counts{record.NotFound: 5})

		h.URL = strings.Replace(h.URL, "127.0.0.1", "localhost", 1) // a name that the certificate lacks
		r = run(burst(5), h)
		r.Expect(t, counts{record.Refused: 5})
		r.expectNote(t, "not localhost")
		r.ExpectCauses(t, map[string]int64{"TLS certificate is for another name": 5})
	})
}

// A fragmentingListener accepts connections that write a few bytes at a time, so that
// records reach the client in pieces.
type fragmentingListener struct{ net.Listener }

func (l fragmentingListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return fragmentingConn{c}, err
}

type fragmentingConn struct{ net.Conn }

func (c fragmentingConn) Write(b []byte) (int, error) {
	for part := range slices.Chunk(b, max(3, len(b)/7)) {
		if _, err := c.Conn.Write(part); err != nil {
			return 0, err
		}
	}
	return len(b), nil
}

func TestSecuredRepliesKeepTheirOrderAndLength(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			server := secureServer(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				fmt.Fprintf(w, "%40000s<%s>%s", "", r.URL.Path[1:], body) // several records
			}, func(s *httptest.Server) {
				s.TLS, s.Listener = &tls.Config{MaxVersion: version}, fragmentingListener{s.Listener}
			})
			h := settings.Must[endpoint.HTTP](`{connections: 2, pipeline: 8, outcomes: [{body_lacks: "<{key}>", is: wrong}]}`)
			h.URL, h.Insecure = server.URL+"/{key}", true
			run(burst(100), h).Expect(t, counts{record.OK: 100})

			p := burst(1)
			p.Streams[0].Keys.IDs = []string{strings.Repeat("x", 6<<20)} // more than a socket takes at once
			p.Streams[0].Request = ownRequest(`{url: /echo, body: "<{key}>"}`)
			run(p, h).Expect(t, counts{record.OK: 1})
		}
	})
}

func TestHowASecuredConnectionEnds(t *testing.T) {
	onEachPoller(t, func(t *testing.T, run runFunc) {
		config := secureServer(t, http.NotFound, func(*httptest.Server) {}).TLS
		const untilClosed = "HTTP/1.0 200 OK\r\n\r\nbody"
		for name, c := range map[string]struct {
			reply, raw  string // the second is not encrypted
			closeNotify bool
			want        counts
		}{
			"with a close_notify": {untilClosed, "", true, counts{record.OK: 5}},
			"without one":         {untilClosed, "", false, counts{record.OK: 5}},
			"with no reply":       {"", "", true, counts{record.Reset: 5}},
			"in mid-record":       {untilClosed, "\x17\x03\x03\x00\x40half", false, counts{record.Reset: 5}},
			"in a bad record":     {"", okReply, false, counts{record.Reset: 5}},
		} {
			t.Run(name, func(t *testing.T) {
				h := httpTo("https://" + accept(t, func(link *net.TCPConn) {
					session := tls.Server(link, config)
					if _, err := http.ReadRequest(bufio.NewReader(session)); err == nil {
						fmt.Fprint(session, c.reply)
						fmt.Fprint(link, c.raw)
					}
					if c.closeNotify {
						session.Close()
					}
				}))
				h.Insecure = true
				run(burst(5), h).Expect(t, c.want)
			})
		}
	})
}
