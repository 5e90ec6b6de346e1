package cache

import (
	"context"
	"errors"
	"sync"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// Singleflight lets concurrent reads of one product in one instance share one lookup. The first is the leader
// and the others follow it. Followers never reach Redis, so they are neither its hits nor its misses.
//
// The races: a request that missed just before the rebuild ended would start a second one, so the shared
// lookup covers the Redis read as well as the rebuild. And a read that starts after a write must not follow
// a lookup from before it, which would give the old version, or a 404 for a product just inserted. An
// instance may not have heard of a peer's write, so a follower that cannot rule out an insert looks once more.
type Singleflight struct{}

func (Singleflight) configure(*store) {}

func (Singleflight) prepare(in *instance) installer {
	flights := newFlightGroup(in)
	return func(p *path) { p.requestLayers.add(flights.do) }
}

// A flightGroup is the lookups under way. Unlike that of x/sync/singleflight, it
// lets followers leave at their own deadline, and starts no goroutine.
type flightGroup struct {
	in   *instance
	mu   sync.Mutex
	byID map[catalog.ID]*flight
}

type flight struct {
	done    chan struct{} // made by the first follower, so that a lone read needs none
	product catalog.Product
	err     error
}

func newFlightGroup(in *instance) *flightGroup {
	g := &flightGroup{in: in, byID: map[catalog.ID]*flight{}}
	in.onWrite = append(in.onWrite, g.forget)
	return g
}

func (g *flightGroup) do(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	for isFirst := true; ; isFirst = false {
		f, isLeader := g.join(id)
		if isLeader {
			f.product, f.err = next(ctx, id)
			g.finish(id, f)
			return f.product, f.err
		}
		select {
		case <-f.done:
		case <-ctx.Done():
			return catalog.Product{}, ctx.Err()
		}
		// If the leader ran out of time, a follower that still has some tries again.
		tryAgain := errors.Is(f.err, context.DeadlineExceeded) && ctx.Err() == nil
		// Only the first flight that it joins can have begun before it did.
		mayPredateInsert := isFirst && errors.Is(f.err, catalog.ErrNotFound) && g.in.mayMissInsert(id)
		if !tryAgain && !mayPredateInsert {
			return f.product, f.err
		}
	}
}

func (g *flightGroup) join(id catalog.ID) (f *flight, isLeader bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f = g.byID[id]
	if f == nil {
		f = new(flight)
		g.byID[id] = f
		return f, true
	}
	if f.done == nil {
		f.done = make(chan struct{})
	}
	return f, false
}

func (g *flightGroup) finish(id catalog.ID, f *flight) {
	g.mu.Lock()
	if g.byID[id] == f {
		delete(g.byID, id)
	}
	g.mu.Unlock()
	if f.done != nil {
		close(f.done)
	}
}

// forget makes the next read of a product lead a new lookup.
func (g *flightGroup) forget(id catalog.ID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.byID, id)
}
