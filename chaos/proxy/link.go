package proxy

import (
	"net"
	"sync/atomic"
)

// A linkEnds is the source and the destination of one of toxiproxy's links.
//
// A link copies each chunk and passes it through three goroutines, which costs as much as the sockets do. So
// while no fault is in force, chunks go straight to the destination. They do so only once the link is empty,
// or they would overtake what a fault had delayed.
type linkEnds struct {
	*conn
	read   func([]byte) (int, error)
	to     net.Conn
	inLink atomic.Int64 // bytes that Read has returned and Write has yet to send
}

// Read returns the next chunk that has to pass through the link, and forwards those before it.
func (l *linkEnds) Read(b []byte) (int, error) {
	for {
		n, err := l.read(b)
		if err != nil || l.proxy.active.Load().impaired() || l.inLink.Load() > 0 {
			l.inLink.Add(int64(n))
			return n, err
		}
		l.send(b[:n])
	}
}

// Write sends a chunk that has passed through the link.
func (l *linkEnds) Write(b []byte) (int, error) {
	l.send(b)
	l.inLink.Add(-int64(len(b)))
	return len(b), nil
}

// send hides errors, because a link whose writer stops is never drained and
// leaks its goroutines. The opposite link meets the same error and closes.
func (l *linkEnds) send(b []byte) { _, _ = l.to.Write(b) }

// Close is called by toxiproxy when the link has ended.
func (l *linkEnds) Close() error {
	l.close()
	l.links.Done()
	return nil
}
