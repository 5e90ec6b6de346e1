package cache

import "context"

// A Yielder is a request's context that wants to know when the request is about to wait. The service's workers
// use that to pass on the requests that are queued behind it.
type Yielder interface {
	// Yield is called on the request's own goroutine, and may be called again.
	Yield()
}

// BeforeWait must come before a request's first call to Redis or the database. Lookups and writes call it, so only
// a request layer that makes such a call by itself has to. Asking for the context's Done channel has the same effect.
func BeforeWait(ctx context.Context) {
	if yielder, ok := ctx.(Yielder); ok {
		yielder.Yield()
	}
}
