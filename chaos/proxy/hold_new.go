package proxy

import "context"

// HoldNewConnections keeps each new client waiting, and the server from hearing of it, while open connections go on
// as usual. The undo drops those clients, so that they do not all reach the server at once. Calls must not overlap.
func (p *Proxy) HoldNewConnections() (undo func()) {
	lifted := make(chan struct{})
	p.holdingNew.Store(&lifted)
	return func() {
		p.holdingNew.Store(nil)
		close(lifted)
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
