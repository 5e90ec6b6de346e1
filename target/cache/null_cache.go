package cache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// NullCache (negative caching) keeps "no such product" in Redis, and in the local cache, so that an absent
// ID that is asked for again costs no query. IDs that never repeat cost as many queries as before, and Redis
// memory too. It also counts which absent IDs are asked for most.
//
// The race: a read finds no row, the product is inserted and its key deleted, and only then does the read
// store its marker. A marker can also outlast the delete in an outage, or on a promoted replica. So no
// delete can be trusted to remove it, and readers instead ignore a marker unless mayDeny vouches for it.
type NullCache struct {
	TTL time.Duration `yaml:"ttl" default:"2m" min:"1ms" max:"24h" doc:"How long a null marker is kept."`
}

func (NullCache) configure(*store) {}

func (n NullCache) prepare(in *instance) installer {
	return func(p *path) {
		p.notFoundTTL = n.TTL
		n.writeMarkers(p)
		n.readMarkers(p)
		p.requestLayers.add(in.absent.observe)
	}
}

func (n NullCache) writeMarkers(p *path) {
	otherwise := p.entryFor
	p.entryFor = func(product catalog.Product, err error) (entry, bool) {
		if !errors.Is(err, catalog.ErrNotFound) {
			return otherwise(product, err)
		}
		return entry{form: formNull, expires: time.Now().Add(p.store.jitter(n.TTL, p.random()))}, true
	}
}

func (NullCache) readMarkers(p *path) {
	p.store.decoders[formNull] = func(id catalog.ID, marker entry) (entry, error) {
		if !p.in.mayDeny(id) {
			return entry{}, errMiss
		}
		return marker, nil
	}
	hits := p.counter(record.NullHits)
	p.onHit = append(p.onHit, func(ctx context.Context, _ catalog.ID, e entry) {
		if e.form == formNull {
			countRequest(ctx, hits)
		}
	})
}

// An AbsentID is an ID that does not exist, and at least how often it was asked for.
type AbsentID struct {
	ID    catalog.ID `json:"id"`
	Asked int64      `json:"asked"`
}

// AbsentTop returns up to n of the absent IDs that null_cache saw most, over all instances, most first.
func (g *Group) AbsentTop(n int) []AbsentID {
	total := map[catalog.ID]int64{}
	for _, in := range g.running() {
		in.absent.mu.Lock()
		for id, asked := range in.absent.asked {
			total[id] += asked
		}
		in.absent.mu.Unlock()
	}
	top := make([]AbsentID, 0, len(total))
	for id, asked := range total {
		top = append(top, AbsentID{id, asked})
	}
	slices.SortFunc(top, func(a, b AbsentID) int { return cmp.Or(cmp.Compare(b.Asked, a.Asked), cmp.Compare(a.ID, b.ID)) })
	return top[:min(max(n, 0), len(top))]
}

// absentCounts is a Misra-Gries summary: in bounded memory it keeps every ID
// that has more than one in absentTracked of the requests.
type absentCounts struct {
	mu    sync.Mutex
	asked map[catalog.ID]int64
}

const absentTracked = 1024

func (a *absentCounts) observe(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	product, err := next(ctx, id)
	if errors.Is(err, catalog.ErrNotFound) {
		a.add(id)
	}
	return product, err
}

func (a *absentCounts) add(id catalog.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.asked == nil {
		a.asked = make(map[catalog.ID]int64, absentTracked)
	}
	a.asked[id]++
	if len(a.asked) <= absentTracked {
		return
	}
	for id := range a.asked {
		a.asked[id]--
		if a.asked[id] == 0 {
			delete(a.asked, id)
		}
	}
}
