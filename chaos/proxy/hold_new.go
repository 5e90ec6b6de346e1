package proxy

import (
	"context"
	"sync"
)

// HoldNewConnections keeps each new client waiting, and the server from hearing of it, while open connections go on
// as usual. drop hangs up on those clients, so that they do not all reach the server at once, and on each new one.
// undo does so too, and then lets new ones in. Calls must not overlap.
func (p *Proxy) HoldNewConnections() (drop, undo func()) {
	lifted := make(chan struct{})
	p.holdingNew.Store(&lifted)
	drop = sync.OnceFunc(func() { close(lifted) })
	return drop, func() {
		p.holdingNew.Store(nil)
		drop()
	}
}

// holdIfAsked reports whether a new client was held, in which case it is to be dropped.
func (p *Proxy) holdIfAsked(ctx context.Context) bool {
	lifted := p.holdingNew.Load()
	if lifted == nil {
		return false
	}
	select {
	case <-*lifted:
	case <-ctx.Done():
	}
	return true
}
