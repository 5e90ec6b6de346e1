package chaos

import (
	"net"
	"sync"
	"time"
)

// A conn is a client's connection and the one to the server made for it.
type conn struct {
	proxy      *Proxy
	number     uint64 // in the order of arrival
	client     *socket
	server     *socket
	classifier classifier // nil if the proxy keeps no usage
	links      sync.WaitGroup
	once       sync.Once
	closed     chan struct{}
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

// requests is what the client sends.
type requests struct{ *conn }

func (r requests) Read(b []byte) (int, error) {
	n, err := r.client.Read(b)
	if n > 0 && !r.proxy.carried.Load() {
		r.proxy.carried.Store(true)
	}
	if n > 0 && r.classifier != nil {
		r.proxy.usage.add(r.classifier.request(b[:n]), time.Now())
	}
	switch w := r.proxy.weather.Load(); {
	case w.reset:
		r.reset()
		return 0, net.ErrClosed
	case w.hold && err != nil:
		// Clients that gave up must not pile up for as long as the fault lasts.
		r.close()
	}
	return n, err
}

// replies is what the server sends.
type replies struct{ *conn }

func (r replies) Read(b []byte) (int, error) {
	n, err := r.server.Read(b)
	if n > 0 && r.classifier != nil {
		r.classifier.reply(b[:n])
	}
	return n, err
}

// A sink is the far end of a link.
type sink struct {
	*conn
	to net.Conn
}

// Write hides errors, because a link whose writer stops is never drained and
// leaks its goroutines. The opposite link meets the same error and closes.
func (s sink) Write(b []byte) (int, error) {
	_, _ = s.to.Write(b)
	return len(b), nil
}

func (s sink) Close() error {
	s.close()
	s.links.Done()
	return nil
}
