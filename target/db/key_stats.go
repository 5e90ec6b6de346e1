package db

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/internal/repeats"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

// keyStats tells a stampede on one key from misses on many, by counting which keys the database is asked for.
type keyStats struct {
	distinct, hottest *atomic.Int64
	start             time.Time

	mu      sync.Mutex
	repeats *repeats.Counter
}

func newKeyStats(counts *counter.Set) *keyStats {
	return &keyStats{
		distinct: counts.Of(record.DBDistinct), hottest: counts.Of(record.DBHottest), start: time.Now(),
		repeats: repeats.NewCounter(math.MaxInt),
	}
}

func (k *keyStats) observe(id catalog.ID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	distinct, hottest := k.repeats.Observe(uint64(id), time.Since(k.start))
	// Even an atomic addition of zero would slow every read.
	if distinct > 0 {
		k.distinct.Add(distinct)
	}
	if hottest > 0 {
		k.hottest.Add(hottest)
	}
}
