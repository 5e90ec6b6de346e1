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
	observer       Observer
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

// readRequest reads what the client sends into buffer, and returns what is to be sent on.
func (c *conn) readRequest(buffer []byte) (forward []byte, err error) {
	n, err := c.client.Read(buffer)
	if n > 0 && !c.proxy.carried.Load() { // a load is cheaper than a store that all connections share
		c.proxy.carried.Store(true)
	}
	if n > 0 {
		forward = c.observer.Request(buffer[:n])
	}
	active := c.proxy.active.Load()
	if active.Reset {
		c.reset()
		return nil, net.ErrClosed
	}
	if active.Hold && err != nil {
		// Clients that gave up must not pile up for as long as the fault lasts.
		c.close()
	}
	return forward, err
}

// readReply reads what the server sends into buffer.
func (c *conn) readReply(buffer []byte) ([]byte, error) {
	n, err := c.server.Read(buffer)
	return buffer[:n], err
}

func (c *conn) writeRequest(chunk []byte) { send(c.server, chunk) }

// writeReply shows the observer no reply that comes after its client has gone.
func (c *conn) writeReply(chunk []byte) {
	if len(chunk) > 0 && !c.isClosed() {
		send(c.client, c.observer.Reply(chunk))
	}
}

// send hides errors, because a link whose writer stops is never drained and
// leaks its goroutines. The opposite link meets the same error and closes.
func send(to net.Conn, chunk []byte) {
	if len(chunk) > 0 {
		_, _ = to.Write(chunk)
	}
}
