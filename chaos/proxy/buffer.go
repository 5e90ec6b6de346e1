package proxy

import (
	"sync"
	"sync/atomic"
)

// Most of the proxy's time goes on system calls, and a link's own buffer of 32 KiB takes several for one
// deep pipeline or large value. So a link that fills it borrows a larger one, until its reads are small again.
const (
	largeBufferSize = 256 << 10
	// maxLargeBuffers bounds the memory, since a connection that falls silent keeps what it has borrowed.
	maxLargeBuffers = 64
)

type largeBuffer [largeBufferSize]byte

// A bufferPool lends out a limited number of large buffers.
type bufferPool struct {
	idle sync.Pool
	lent atomic.Int64
}

// borrow returns nil if all are lent out.
func (p *bufferPool) borrow() *largeBuffer {
	if p.lent.Add(1) > maxLargeBuffers {
		p.lent.Add(-1)
		return nil
	}
	if buffer, ok := p.idle.Get().(*largeBuffer); ok {
		return buffer
	}
	return new(largeBuffer)
}

// giveBack takes what borrow returned.
func (p *bufferPool) giveBack(buffer *largeBuffer) {
	if buffer != nil {
		p.idle.Put(buffer)
		p.lent.Add(-1)
	}
}
