package target

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// NullCache keeps "no such product" in Redis, and in the local cache, so that
// an absent ID that is asked for again costs no query. IDs that never repeat
// cost as many queries as before, and Redis memory too.
//
// A marker can be stored just after the insert that makes it false, so no
// delete can be trusted to remove it. Readers instead ignore the marker of an
// ID that has been inserted; see Service.inserted.
type NullCache struct {
	TTL time.Duration `yaml:"ttl" default:"2m" min:"1ms" max:"24h" doc:"How long a null marker is kept."`
}

func (n *NullCache) shape(c *cache) { c.nullTTL = n.TTL }

func (*NullCache) prepare(in *instance) func(*path) {
	return func(p *path) {
		hits := in.service.counts.of(record.NullHits)
		p.onHit = append(p.onHit, func(ctx context.Context, _ ID, e entry) {
			if e.form == formNull {
				countRequest(ctx, hits)
			}
		})
		p.aroundRequest = append(p.aroundRequest, func(next Source) Source {
			return sourceFunc(func(ctx context.Context, id ID) (Product, error) {
				product, err := next.Product(ctx, id)
				if err != nil && errors.Is(err, ErrNotFound) {
					in.service.absent.add(id)
				}
				return product, err
			})
		})
	}
}

// An AbsentID is an ID that does not exist, and at least how often it was asked for.
type AbsentID struct {
	ID    ID    `json:"id"`
	Asked int64 `json:"asked"`
}

// AbsentTop returns up to n of the absent IDs that null_cache saw most, most first.
func (s *Service) AbsentTop(n int) []AbsentID {
	s.absent.mu.Lock()
	top := make([]AbsentID, 0, len(s.absent.asked))
	for id, asked := range s.absent.asked {
		top = append(top, AbsentID{id, asked})
	}
	s.absent.mu.Unlock()
	slices.SortFunc(top, func(a, b AbsentID) int { return cmp.Or(cmp.Compare(b.Asked, a.Asked), cmp.Compare(a.ID, b.ID)) })
	return top[:min(max(n, 0), len(top))]
}

// absentCounts is a Misra-Gries summary: in bounded memory it keeps every ID
// that has more than one in absentTracked of the requests.
type absentCounts struct {
	mu    sync.Mutex
	asked map[ID]int64
}

const absentTracked = 1024

func (a *absentCounts) add(id ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.asked == nil {
		a.asked = make(map[ID]int64, absentTracked)
	}
	if a.asked[id]++; len(a.asked) <= absentTracked {
		return
	}
	for id := range a.asked {
		if a.asked[id]--; a.asked[id] == 0 {
			delete(a.asked, id)
		}
	}
}
