package proxy

import (
	"bytes"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

// A spy is an Observer that notes its calls, and forwards each chunk some number of times.
type spy struct {
	copies int
	closed chan struct{}

	mu      sync.Mutex
	calls   []string
	replyAt time.Time
}

func (s *spy) note(call string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call == "reply" {
		s.replyAt = time.Now()
	}
	s.calls = slices.Compact(append(s.calls, call))
}

func (s *spy) Request(chunk []byte) []byte { s.note("request"); return bytes.Repeat(chunk, s.copies) }
func (s *spy) Reply(chunk []byte) []byte   { s.note("reply"); return bytes.Repeat(chunk, s.copies) }
func (s *spy) EndRequests()                { s.note("end") }
func (s *spy) Close()                      { s.note("close"); close(s.closed) }

func (s *spy) expectCalls(t *testing.T, want ...string) {
	t.Helper()
	<-s.closed
	if !slices.Equal(s.calls, want) {
		t.Errorf("the observer got %q, want %q", s.calls, want)
	}
}

// startProxy returns a proxy, and what makes a connection through it and returns its two ends.
func startProxy(t *testing.T, config Config) (*Proxy, func() (client, server *net.TCPConn)) {
	listener := testenv.Must(ListenFree())
	config.Upstream = listener.Addr().String()
	p := testenv.Must(Start(config))
	t.Cleanup(func() { p.Close(); listener.Close() })
	return p, func() (client, server *net.TCPConn) {
		client = testenv.Must(net.Dial("tcp", p.Addr())).(*net.TCPConn)
		server = testenv.Must(listener.Accept()).(*net.TCPConn)
		t.Cleanup(func() { client.Close(); server.Close() })
		return client, server
	}
}

func startSpied(t *testing.T, copies int) (s *spy, p *Proxy, client, server *net.TCPConn) {
	s = &spy{copies: copies, closed: make(chan struct{})}
	p, connect := startProxy(t, Config{NewObserver: func() Observer { return s }})
	client, server = connect()
	return s, p, client, server
}

func TestAClientThatHalfClosesGetsItsRewrittenReply(t *testing.T) {
	const copies = 100_000 // longer than a link's buffer
	for _, delay := range []time.Duration{0, 20 * time.Millisecond} {
		s, p, client, server := startSpied(t, copies)
		Impairment{Delay: delay}.Apply(p)
		testenv.Must(client.Write([]byte("q")))
		testenv.NoError(t, client.CloseWrite())
		if got := testenv.Must(io.ReadAll(server)); !bytes.Equal(got, bytes.Repeat([]byte("q"), copies)) {
			t.Errorf("the server got %d bytes", len(got))
		}
		answered := time.Now()
		testenv.Must(server.Write([]byte("a")))
		server.Close()
		if got := testenv.Must(io.ReadAll(client)); !bytes.Equal(got, bytes.Repeat([]byte("a"), copies)) {
			t.Errorf("the client got %d bytes", len(got))
		}
		s.expectCalls(t, "request", "end", "reply", "close")
		if lent := p.buffers.lent.Load(); lent != 0 {
			t.Errorf("%d large buffers were not given back", lent)
		}
		if seenAfter := s.replyAt.Sub(answered); seenAfter < delay {
			t.Errorf("the observer saw the reply after %s, before its delay of %s", seenAfter, delay)
		}
	}
}

func TestAReplyThatNeverLeavesIsNotObserved(t *testing.T) {
	s, p, client, server := startSpied(t, 1)
	testenv.Must(client.Write([]byte("q")))
	testenv.Must(server.Read(make([]byte, 1)))
	Impairment{Hold: true}.Apply(p)
	testenv.Must(server.Write([]byte("a")))
	client.Close()
	s.expectCalls(t, "request", "close")
}

func TestClientsThatLeaveAFrozenServerDoNotPileUp(t *testing.T) {
	p, connect := startProxy(t, Config{})
	for range maxHalfClosed + 10 {
		client, server := connect()
		client.Close()
		testenv.Must(io.ReadAll(server))
	}
	awaitAtMostOpen(p, maxHalfClosed)
}

func TestAServerThatGoesOnTalkingToNobodyIsHungUpOn(t *testing.T) {
	p, connect := startProxy(t, Config{})
	client, server := connect()
	client.Close()
	for err := error(nil); err == nil; time.Sleep(time.Millisecond) {
		_, err = server.Write([]byte("news"))
	}
	awaitAtMostOpen(p, 0)
}

func awaitAtMostOpen(p *Proxy, most int) {
	for open := most + 1; open > most; time.Sleep(time.Millisecond) {
		p.mu.Lock()
		open = len(p.conns)
		p.mu.Unlock()
	}
}
