package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

// A pipeListener is a listener with no socket, so that a test can tell when the proxy has nothing more to do.
type pipeListener struct {
	clients chan net.Conn
	closed  chan struct{}
}

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l *pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case client := <-l.clients:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// connect returns when the proxy has done all that it will with a new client.
func (l *pipeListener) connect() net.Conn {
	client, accepted := net.Pipe()
	l.clients <- accepted
	synctest.Wait()
	return client
}

// startEchoProxy returns a proxy whose server sends back what it gets, and a count of that server's connections.
func startEchoProxy() (*Proxy, *pipeListener, *atomic.Int64) {
	listener := &pipeListener{clients: make(chan net.Conn), closed: make(chan struct{})}
	dials := new(atomic.Int64)
	dial := func(context.Context, string, string) (net.Conn, error) {
		dials.Add(1)
		dialed, server := net.Pipe()
		go func() { _, _ = io.Copy(server, server) }() // until the proxy hangs up
		return dialed, nil
	}
	return testenv.Must(Serve(listener, Config{Name: "echo", Dial: dial})), listener, dials
}

// echo returns nil if a byte comes back within a minute.
func echo(client net.Conn) error {
	_ = client.SetDeadline(time.Now().Add(time.Minute)) // a closed pipe fails below too
	if _, err := client.Write([]byte("x")); err != nil {
		return err
	}
	_, err := client.Read(make([]byte, 1))
	return err
}

func TestHeldConnectionsNeverReachTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, listener, dials := startEchoProxy()
		defer p.Close()
		before := listener.connect()
		drop, undo := p.HoldNewConnections()
		held := listener.connect()
		testenv.NoError(t, echo(before))
		if err := echo(held); !os.IsTimeout(err) {
			t.Errorf("a held client got %v, want to be kept waiting", err)
		}

		drop()
		listener.connect()
		undo()
		if err := echo(held); !errors.Is(err, io.ErrClosedPipe) || dials.Load() != 1 {
			t.Errorf("after the undo it got %v, and the server has had %d connections", err, dials.Load())
		}
		testenv.NoError(t, echo(before))
		testenv.NoError(t, echo(listener.connect()))
	})
}

func TestCloseDropsHeldConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, listener, _ := startEchoProxy()
		p.HoldNewConnections()
		held := listener.connect()
		testenv.NoError(t, p.Close())
		if err := echo(held); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("a held client got %v", err)
		}
	})
}
