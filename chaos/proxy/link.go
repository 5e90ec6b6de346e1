package proxy

import "sync/atomic"

// A linkEnds is the source and the destination of one of toxiproxy's links.
//
// A link copies each chunk and passes it through three goroutines, which costs as much as the sockets do. So
// while no fault is in force, chunks go straight to the destination. They do so only once the link is empty,
// or they would overtake what a fault had delayed.
type linkEnds struct {
	*conn
	read  func(buffer []byte) ([]byte, error)
	write func(chunk []byte)
	end   func(readErr error) // called once the link has sent all that it will

	large    *largeBuffer // nil unless one is borrowed
	lastSize int          // of the last chunk

	unread  []byte       // the rest of a chunk that is longer than the link's buffer
	readErr error        // what came with that chunk
	inLink  atomic.Int64 // bytes that were left to the link, and that Write has yet to send
}

// Read returns the next chunk that has to pass through the link, and forwards those before it.
func (l *linkEnds) Read(b []byte) (int, error) {
	for len(l.unread) == 0 && l.readErr == nil {
		chunk, err := l.read(l.chooseBuffer(b))
		l.lastSize = len(chunk)
		if err != nil || l.proxy.active.Load().impaired() || l.inLink.Load() > 0 {
			l.inLink.Add(int64(len(chunk)))
			l.unread, l.readErr = chunk, err
			continue
		}
		l.write(chunk)
	}
	n := copy(b, l.unread)
	l.unread = l.unread[n:]
	if len(l.unread) > 0 {
		return n, nil
	}
	return n, l.readErr
}

// chooseBuffer returns the link's own buffer, or a large one if the last chunk would have filled that.
func (l *linkEnds) chooseBuffer(own []byte) []byte {
	switch {
	case l.lastSize < len(own):
		l.proxy.buffers.giveBack(l.large)
		l.large = nil
	case l.large == nil:
		l.large = l.proxy.buffers.borrow()
	}
	if l.large == nil {
		return own
	}
	return l.large[:]
}

// Write sends a chunk that has passed through the link.
func (l *linkEnds) Write(b []byte) (int, error) {
	l.write(b)
	l.inLink.Add(-int64(len(b)))
	return len(b), nil
}

// Close is called by toxiproxy when the link has ended.
func (l *linkEnds) Close() error {
	l.proxy.buffers.giveBack(l.large)
	l.end(l.readErr)
	l.links.Done()
	return nil
}
