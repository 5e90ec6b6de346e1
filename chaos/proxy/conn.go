package proxy

import (
	"errors"
	"io"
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

// writeRequest leaves a failure to readReply, which first passes on what the server said before it hung up.
func (c *conn) writeRequest(chunk []byte) { send(c.server, chunk) }

// writeReply shows the observer no reply that comes after its client has gone.
func (c *conn) writeReply(chunk []byte) {
	if len(chunk) > 0 && !c.isClosed() {
		if forward := c.observer.Reply(chunk); !send(c.client, forward) {
			c.close() // after a half-close, nothing else would notice that the client has gone
		}
	}
}

// maxHalfClosed is how many connections may stay open after their client's last byte. A client that has
// timed out looks the same as one that still listens, and those must not pile up while a server is frozen.
const maxHalfClosed = 64

// endRequests passes a client's end of file on to the server, and waits for the server's own. Clients of
// the protocols that have a Handshake never close only one side, so those have gone.
func (c *conn) endRequests(readErr error) {
	defer c.close()
	server, canHalfClose := c.server.Conn.(interface{ CloseWrite() error })
	if !canHalfClose || !errors.Is(readErr, io.EOF) || c.proxy.config.Handshake != nil || c.isClosed() {
		return
	}
	defer c.proxy.halfClosed.Add(-1)
	if c.proxy.halfClosed.Add(1) > maxHalfClosed {
		return
	}
	if observer, ok := c.observer.(HalfCloseObserver); ok {
		observer.EndRequests()
	}
	if server.CloseWrite() == nil {
		<-c.closed
	}
}

func (c *conn) endReplies(error) { c.close() }

// send reports whether it could. No error may reach a link, since one whose writer stops is never
// drained and leaks its goroutines.
func send(to net.Conn, chunk []byte) bool {
	if len(chunk) == 0 {
		return true
	}
	_, err := to.Write(chunk)
	return err == nil
}
