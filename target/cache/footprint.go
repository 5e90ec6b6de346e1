package cache

import (
	"fmt"
	"math"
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

// SteadyKeys is how many products and null markers LoadSteady is expected to store.
func (c Config) SteadyKeys() (products, markers units.Count) {
	var existing, absent SteadyState
	for _, b := range c.Steady {
		if c.exists(b.First) {
			existing = append(existing, b)
		} else {
			absent = append(absent, b)
		}
	}
	return units.Count(math.Ceil(existing.Keys())), units.Count(math.Ceil(absent.Keys()))
}

// Footprint estimates the memory that Redis needs before any request, when the top products
// are loaded. It adds the warm-up, a steady state's null markers and the shared Bloom filter.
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
	footprintOf := func(id catalog.ID, e entry) (bytes int64) {
		for _, kv := range slices.Concat(s.values(id, e)) {
			bytes += keyOverhead + allocatedSize(len(kv.key)) + allocatedSize(len(kv.value))
		}
		return bytes
	}
	productAt := func(rank units.Count) int64 {
		id := catalog.ID(max(rank, 1))
		return footprintOf(id, s.newEntry(products.Product(id, 1), time.Now(), 0))
	}
	total := int64(copied)*productAt(copied) + int64(top-copied)*productAt(top)
	_, markers := c.SteadyKeys()
	total += int64(markers) * footprintOf(catalog.MaxID, entry{form: formNull, expires: time.Now()})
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
