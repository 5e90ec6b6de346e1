package target

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// Mutex lets one request across all instances rebuild a key, under a lock in
// Redis. The others wait and reread, a bounded number of times. Without Redis
// there is no lock, and it lets one request in each instance through.
type Mutex struct {
	TTL      time.Duration `yaml:"ttl" default:"1s" min:"1ms" max:"10m" doc:"How long the lock outlasts a holder that died; 3-5 times a rebuild."`
	Wait     time.Duration `yaml:"wait" default:"50ms" min:"1ms" max:"1m" doc:"How long a loser waits before it rereads."`
	Attempts int           `yaml:"attempts" default:"40" min:"1" max:"10000" doc:"How often a loser waits before it fails, if its deadline has not come first."`
	Crashes  int           `yaml:"crashes" max:"1M" doc:"A drill: the first so many holders die with the lock, having rebuilt nothing."`
	Stalls   int           `yaml:"stalls" max:"1M" doc:"A drill: the next so many holders stall for twice the lock's TTL before they rebuild, and so outlive their lock."`
}

var errHolderDied = errors.New("the lock's holder died")

func (m *Mutex) prepare(in *instance) func(*path) {
	perInstance := newFlights(in)
	return func(p *path) {
		waits := in.service.counts.of(record.LockWaits)
		p.aroundMiss = append(p.aroundMiss, func(next Source) Source { return &mutexLayer{m, p, next, waits} })
		p.aroundOutage = append(p.aroundOutage, perInstance.around)
	}
}

type mutexLayer struct {
	*Mutex
	path  *path
	next  Source
	waits *atomic.Int64 // requests that found the lock taken
}

func (m *mutexLayer) Product(ctx context.Context, id ID) (Product, error) {
	for attempt := range m.Attempts {
		held, err := m.path.cache.lock(id, m.TTL)
		if err == nil {
			return m.rebuild(ctx, id, held)
		}
		if !errors.Is(err, errLocked) {
			return m.path.outage.Product(ctx, id)
		}
		if attempt == 0 {
			countRequest(ctx, m.waits)
		}
		if err := pause(ctx, m.Wait); err != nil {
			return Product{}, err
		}
		if e, err := m.path.cached(id); err == nil {
			return e.answer(id) // a null marker is an answer too
		}
	}
	return Product{}, errLocked
}

func (m *mutexLayer) rebuild(ctx context.Context, id ID, held lock) (Product, error) {
	// Between this request's miss and its taking the lock, an earlier holder
	// may have filled the key and let go. Only a second look tells.
	if e, err := m.path.cached(id); err == nil {
		held.release()
		return e.answer(id)
	}
	switch nth := int(m.path.in.service.holders.Add(1)); {
	case nth <= m.Crashes:
		return Product{}, errHolderDied
	case nth <= m.Crashes+m.Stalls:
		_ = pause(m.path.in.life, 2*m.TTL) // a stalled process does not notice its deadline
	}
	defer held.release()
	return m.next.Product(ctx, id)
}
