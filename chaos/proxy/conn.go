package proxy

import (
	"net"
	"sync"
)

// A conn is a client's connection and the one to the server made for it.
type conn struct {
	proxy          *Proxy
	number         uint64 // in the order of arrival
	client, server *Socket
	observer       Observer       // may be nil
	links          sync.WaitGroup // the two directions
	once           sync.Once
	closed         chan struct{}
}

func (c *conn) close() {
	c.once.Do(func() {
		c.client.Close()
		c.server.Close()
		close(c.closed)
	})
}

func (c *conn) reset() {
	c.client.reset()
	c.close()
}

func (c *conn) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

// A requestReader reads what the client sends.
type requestReader struct{ *conn }

func (r requestReader) Read(b []byte) (int, error) {
	n, err := r.client.Read(b)
	if n > 0 && !r.proxy.carried.Load() { // a load is cheaper than a store that all connections share
		r.proxy.carried.Store(true)
	}
	if n > 0 && r.observer != nil {
		r.observer.Request(b[:n])
	}
	active := r.proxy.active.Load()
	if active.Reset {
		r.reset()
		return 0, net.ErrClosed
	}
	if active.Hold && err != nil {
		// Clients that gave up must not pile up for as long as the fault lasts.
		r.close()
	}
	return n, err
}

// A replyReader reads what the server sends.
type replyReader struct{ *conn }

func (r replyReader) Read(b []byte) (int, error) {
	n, err := r.server.Read(b)
	if n > 0 && r.observer != nil {
		r.observer.Reply(b[:n])
	}
	return n, err
}

// A linkWriter is the far end of a link.
type linkWriter struct {
	*conn
	to net.Conn
}

// Write hides errors, because a link whose writer stops is never drained and
// leaks its goroutines. The opposite link meets the same error and closes.
func (w linkWriter) Write(b []byte) (int, error) {
	_, _ = w.to.Write(b)
	return len(b), nil
}

// Close is called by toxiproxy when the link has ended.
func (w linkWriter) Close() error {
	w.close()
	w.links.Done()
	return nil
}
