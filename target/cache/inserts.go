package cache

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// An insertSet is the products that were written outside the first catalogue, as far as one instance has heard,
// and its lease on that knowledge; see changes.go. A Bloom filter, a null marker and another request's lookup
// may each be older than an insert. So none of them may deny a product unless this agrees.
type insertSet struct {
	ids      atomic.Pointer[bloomFilter] // nil until the first insert
	created  time.Time
	leaseEnd atomic.Int64 // a time.Duration since created; 0 before the first lease
}

func (s *insertSet) add(id catalog.ID) {
	if s.ids.Load() == nil {
		const expectedInserts, falsePositive = 1_000_000, 0.01
		s.ids.CompareAndSwap(nil, newBloomFilter(newBloomLayout(expectedInserts, falsePositive, 0)))
	}
	s.ids.Load().add(id)
}

func (s *insertSet) leaseUntil(end time.Time) { s.leaseEnd.Store(int64(max(end.Sub(s.created), 1))) }

func (s *insertSet) leaseForGood() { s.leaseEnd.Store(math.MaxInt64) }

// test says whether a product was inserted. It writes to no memory.
func (s *insertSet) test(id catalog.ID) membership {
	// The lease is read first. It is extended after the IDs that it vouches for are added.
	end := s.leaseEnd.Load()
	ids := s.ids.Load()
	switch {
	case ids != nil && ids.mayContain(id):
		return mayExist
	case end == 0:
		return cannotTell
	case end != math.MaxInt64 && int64(time.Since(s.created)) >= end:
		return outOfDate
	}
	return neverSeen
}

// mayDeny reports whether an earlier finding that a product does not exist still holds.
func (in *instance) mayDeny(id catalog.ID) bool { return in.inserts.test(id) == neverSeen }

// mayMissInsert reports whether a peer may have inserted a product without the onWrite hooks having heard.
func (in *instance) mayMissInsert(id catalog.ID) bool { return in.hasPeers && !in.mayDeny(id) }

// loadInserts adds the products that the database has beyond the first catalogue.
func (in *instance) loadInserts(ctx context.Context) error {
	first := catalog.ID(in.group.config.Data.Products) + 1
	return in.group.db.Scan(ctx, first, catalog.MaxID, func(id catalog.ID, _ int64) { in.inserts.add(id) })
}
