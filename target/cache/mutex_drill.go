package cache

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// A DrilledMutex is a Mutex whose holders can be made to die or stall, to show what the lock's TTL and token
// are for. It is no part of the mitigation and not for copying: it wraps the two things that the Mutex
// calls, the lock and the rebuild, and with no crashes or stalls it does nothing.
type DrilledMutex struct {
	Mutex   `yaml:",inline"`
	Crashes int `yaml:"crashes" max:"1M" doc:"A drill: the first so many holders die with the lock, having rebuilt nothing."`
	Stalls  int `yaml:"stalls" max:"1M" doc:"A drill: the next so many holders stall for twice the lock's TTL before they rebuild, and so outlive their lock."`
}

var errHolderDied = errors.New("the lock's holder died")

// lockHolders is the drill's progress, over all instances.
type lockHolders struct {
	count atomic.Int64 // of holders that began a rebuild
	dead  sync.Map     // the IDs whose holder has just died, and so must not unlock
}

func (d DrilledMutex) prepare(in *instance) installer {
	installMutex := d.Mutex.prepare(in)
	if d.Crashes+d.Stalls == 0 {
		return installMutex
	}
	holders := &in.group.lockHolders
	return func(p *path) {
		installMutex(p)
		// This layer is inside the mutex's, so only a holder that must rebuild reaches it.
		p.missLayers.add(func(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
			nth := int(holders.count.Add(1))
			switch {
			case nth <= d.Crashes:
				holders.dead.Store(id, true)
				return catalog.Product{}, errHolderDied
			case nth <= d.Crashes+d.Stalls:
				_ = sleep(in.ctx, 2*d.TTL) // a stalled process does not notice its deadline
			}
			return next(ctx, id)
		})
		lock := p.lock
		p.lock = func(id catalog.ID, ttl time.Duration) (func(), error) {
			unlock, err := lock(id, ttl)
			return func() {
				if _, died := holders.dead.LoadAndDelete(id); !died {
					unlock()
				}
			}, err
		}
	}
}
