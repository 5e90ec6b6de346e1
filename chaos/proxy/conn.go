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

// readRequest reads what the client sends.
func (c *conn) readRequest(b []byte) (int, error) {
	n, err := c.client.Read(b)
	if n > 0 && !c.proxy.carried.Load() { // a load is cheaper than a store that all connections share
		c.proxy.carried.Store(true)
	}
	if n > 0 && c.observer != nil {
		c.observer.Request(b[:n])
	}
	active := c.proxy.active.Load()
	if active.Reset {
		c.reset()
		return 0, net.ErrClosed
	}
	if active.Hold && err != nil {
		// Clients that gave up must not pile up for as long as the fault lasts.
		c.close()
	}
	return n, err
}

// readReply reads what the server sends.
func (c *conn) readReply(b []byte) (int, error) {
	n, err := c.server.Read(b)
	if n > 0 && c.observer != nil {
		c.observer.Reply(b[:n])
	}
	return n, err
}
