package target

import (
	"context"
	"errors"
	"sync"
)

// Singleflight lets concurrent reads of one product in one instance share one
// lookup. It wraps the Redis read as well as the rebuild: a request that missed
// just before the rebuild ended would otherwise start a second one.
//
// Followers never reach Redis, so they are neither its hits nor its misses.
type Singleflight struct{}

func (*Singleflight) prepare(in *instance) func(*path) {
	f := newFlights(in)
	return func(p *path) { p.aroundRequest = append(p.aroundRequest, f.around) }
}

// flights are the lookups under way. Unlike x/sync's, followers leave at their
// own deadline and no goroutine is started.
type flights struct {
	mu   sync.Mutex
	byID map[ID]*flight
}

type flight struct {
	landed  chan struct{} // made by the first follower
	product Product
	err     error
}

func newFlights(in *instance) *flights {
	f := &flights{byID: map[ID]*flight{}}
	// A read that starts after a write must not share a lookup from before it:
	// it would get the old version, or a 404 for a product just inserted.
	in.listeners = append(in.listeners, func(id ID) {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.byID, id)
	})
	return f
}

func (f *flights) around(next Source) Source {
	return sourceFunc(func(ctx context.Context, id ID) (Product, error) {
		for {
			shared, leads := f.join(id)
			if leads {
				shared.product, shared.err = next.Product(ctx, id)
				f.land(id, shared)
				return shared.product, shared.err
			}
			select {
			case <-shared.landed:
			case <-ctx.Done():
				return Product{}, ctx.Err()
			}
			// That the leader ran out of time is no reason to fail while there is some.
			if !errors.Is(shared.err, context.DeadlineExceeded) || ctx.Err() != nil {
				return shared.product, shared.err
			}
		}
	})
}

func (f *flights) join(id ID) (shared *flight, leads bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	shared = f.byID[id]
	if shared == nil {
		shared = new(flight)
		f.byID[id] = shared
		return shared, true
	}
	if shared.landed == nil {
		shared.landed = make(chan struct{})
	}
	return shared, false
}

func (f *flights) land(id ID, shared *flight) {
	f.mu.Lock()
	if f.byID[id] == shared {
		delete(f.byID, id)
	}
	f.mu.Unlock()
	if shared.landed != nil {
		close(shared.landed)
	}
}
