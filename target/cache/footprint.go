package cache

import (
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// This file says, before anything starts, how much the service will store and for how long. The answers
// protect a Redis that holds someone else's data, so a mitigation that stores more at the start, or for
// longer, must be counted here.

// maxStored bounds what is written to Redis or to a snapshot before a run.
const maxStored = 8 << 30

// CheckStored refuses to store too many products of a size. The error begins with where.
func CheckStored(where string, products units.Count, size units.Size) error {
	if int64(products)*int64(size) > maxStored {
		return fmt.Errorf("%s: %v products of %v are over the limit of %v", where, products, size, units.Size(maxStored))
	}
	return nil
}

// CheckSize refuses mitigations that would store too much at the start.
func (c Config) CheckSize() error {
	if f := c.possible().Fallback; f != nil {
		products := f.snapshotProducts(c.Data) * units.Count(c.Instances)
		return CheckStored("fallback.snapshot, over all instances", products, c.Data.ValueSize)
	}
	return nil
}

// Footprint estimates the memory that Redis needs before any request, when the
// top products are loaded. It adds the warm-up and the shared Bloom filter.
func (c Config) Footprint(top units.Count) int64 {
	possible := c.possible()
	if possible.Warmup != nil {
		top = max(top, possible.Warmup.Top)
	}
	top = min(top, c.Data.Products)
	var copied units.Count
	if split := c.Mitigations.HotKeySplit; split != nil {
		copied = min(split.Top, top)
	}

	// Products differ little in size, so the last of each kind stands for all.
	s, products := newStore(redisClient{}, c, c.Mitigations), catalog.New(c.Data)
	footprintOf := func(id catalog.ID) (bytes int64) {
		e := s.newEntry(products.Product(max(id, 1), 1), time.Now(), 0)
		for _, kv := range slices.Concat(s.values(id, e)) {
			bytes += keyOverhead + allocatedSize(len(kv.key)) + allocatedSize(len(kv.value))
		}
		return bytes
	}
	total := int64(copied)*footprintOf(catalog.ID(copied)) + int64(top-copied)*footprintOf(catalog.ID(top))
	if b := possible.Bloom; b != nil && b.Shared {
		keys := b.layout(c.Data, sharedBlockBits).blocks/sharedBlocksPerKey + 1
		total += int64(keys) * (keyOverhead + allocatedSize(sharedBlocksPerKey*sharedBlockBytes))
	}
	return total
}

// LongestEntryTTL bounds the TTL of the products and null markers that are meant to expire.
func (c Config) LongestEntryTTL() time.Duration {
	possible, longest := c.possible(), c.TTL
	if possible.NullCache != nil {
		longest = max(longest, possible.NullCache.TTL)
	}
	return newStore(redisClient{}, c, possible).jitter(longest, 1)
}
