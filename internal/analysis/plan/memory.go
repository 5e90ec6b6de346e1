package plan

import (
	"math"
	"math/bits"

	"github.com/klauspost/compress/s2"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// Bloom is the filter's size and effect.
type Bloom struct {
	Bytes  float64 `json:"bytes"`  // of one copy
	Copies int     `json:"copies"` // one for each instance, or one in Redis
	Shared bool    `json:"shared"`
	// FalsePositive is lower than the setting in a filter with room to spare.
	FalsePositive float64 `json:"false_positive"`
}

// bloomOf sizes the filter as the reference service does. With N products, m bits and
// k hashes, a bit is set with the chance 1 - exp(-kN/m), and an absent ID passes if all
// k of its bits are.
func bloomOf(v scenarios.Variant, products float64) *Bloom {
	b := v.Mitigations.Bloom
	if b == nil {
		return nil
	}
	m, k := cache.BloomSize(max(float64(b.Capacity), products), float64(b.FalsePositive))
	f := &Bloom{
		Bytes: math.Ceil(m / 8), Copies: v.Service.Instances, Shared: b.Shared,
		FalsePositive: math.Pow(atLeastOne(k*products/m), k),
	}
	if b.Shared {
		f.Copies = 1
	}
	return f
}

// What Redis 7.0 allocates, in bytes.
const (
	emptyRedis     = 1e6
	tableEntrySize = 32
	objectSize     = 16
	keyNameSize    = 48 // a name of 32 to 44 characters
	pointerSize    = 8
	// valueHeaderSize is what the reference service puts before a page.
	valueHeaderSize = 25
)

// The hash tables that a key is in: that of keys, and with a TTL that of expiries too.
const tablesWithoutTTL, tablesWithTTL = 1, 2

// redisSizes turn numbers of keys into memory.
type redisSizes struct {
	product, nullMarker float64 // the bytes of one
	productSlots        float64 // the table entries that one product takes
	fixed, limit        float64 // bytes, over all primaries; a limit of 0 is none
	shards, copies      float64 // 2 copies with a replica
}

func (m *model) newRedisSizes() redisSizes {
	s := redisSizes{fixed: emptyRedis, limit: float64(m.Redis.MaxMemory), shards: 1, copies: 1}
	s.nullMarker = keySize(0, tablesWithTTL)
	switch m.Redis.Topology {
	case spec.Sentinel:
		s.copies = 2
	case spec.Cluster:
		s.shards = 3
		if m.Redis.Replicas {
			s.copies = 2
		}
		s.fixed, s.limit = s.shards*s.fixed, s.shards*s.limit
	}
	if m.bloom != nil && m.bloom.Shared {
		s.fixed += m.bloom.Bytes
	}
	tables, page := tablesWithTTL, int(m.Data.ValueSize)
	if m.Mitigations.LogicalExpiry != nil {
		tables = tablesWithoutTTL
	}
	s.productSlots = float64(tables)
	switch big := m.Mitigations.BigValues; {
	case big == nil || page <= int(big.Above):
		s.product = keySize(page, tables)
	case big.Mode == "split": // a key that names the parts, the full parts, and the last part
		part := int(big.Above)
		fullParts, lastPart := (page-1)/part, (page-1)%part+1
		s.product = keySize(1, tables) + float64(fullParts)*keySize(part, tables) + keySize(lastPart, tables)
		s.productSlots *= float64(fullParts + 2)
	default:
		compressed := s2.EncodeBetter(nil, catalog.New(m.Data).Product(1, 1).Body)
		s.product = keySize(len(compressed), tables)
	}
	return s
}

// redisMemory is used_memory over all nodes. It includes the keys that have expired
// but that Redis has yet to remove. Those are shared between products and null
// markers by their rates of expiry, and cannot outnumber the expired keys of either.
func (m *model) redisMemory(t totals) float64 {
	expiries := t.products.expiries + t.nullMarkers.expiries
	withTTL := t.nullMarkers.held
	if m.Mitigations.LogicalExpiry == nil {
		withTTL += t.products.held
	}
	unremoved := withTTL * unremovedPerLiveKey(expiries/m.sizes.shards)
	stored := func(c keyCounts) float64 { return c.held + min(c.expired, unremoved*ratio(c.expiries, expiries)) }
	total := m.sizes.primaries(stored(t.products), stored(t.nullMarkers))
	if m.sizes.limit > 0 {
		total = min(total, m.sizes.limit)
	}
	return total * m.sizes.copies
}

// unremovedPerLiveKey is the expired keys that a node still stores for each live
// one, at a rate of expiry.
//
// Ten times a second Redis scans on through its keys, twenty at a time, until a
// sample has no more than two that have expired. If a share p of the keys ahead of
// the scan have, a sample ends the pass with the chance F = P(Binomial(20, p) <= 2).
// A pass thus takes 1/F samples, and the scan removes 10 × 20p / F keys a second.
// p rises until that equals the rate of expiry. There are then p / (1 - p) expired
// keys for each live one just ahead of the scan and none just behind it, which
// halves the mean.
func unremovedPerLiveKey(expiries float64) float64 {
	const passes, sample, tolerated = 10, 20, 2
	const leastShare, mostShare = 1e-9, 0.9
	share := largestFitting(leastShare, mostShare, func(share float64) bool {
		return passes*sample*share <= expiries*distuv.Binomial{N: sample, P: share}.CDF(tolerated)
	})
	return share / (1 - share) / 2
}

// primaries is the memory of the nodes that are not replicas, with so many keys.
func (s redisSizes) primaries(products, nullMarkers float64) float64 {
	total := s.fixed + products*s.product + nullMarkers*s.nullMarker
	if slots := products*s.productSlots + tablesWithTTL*nullMarkers; slots > 1 {
		total += pointerSize * math.Exp2(math.Ceil(math.Log2(slots))) // hash tables grow by doubling
	}
	return total
}

// keySize is the bytes of one key that is in so many tables, with a body of some length.
func keySize(body, tables int) float64 {
	const longestEmbedded = 44
	length := valueHeaderSize + body
	overhead := 4 // a string's header and terminator, which grow with the width of its length
	switch {
	case length <= longestEmbedded: // the object and its string are allocated as one
		return float64(tables*tableEntrySize + keyNameSize + sizeClass(objectSize+length+overhead))
	case length >= 1<<16:
		overhead = 10
	case length >= 1<<8:
		overhead = 6
	}
	return float64(tables*tableEntrySize + keyNameSize + objectSize + sizeClass(length+overhead))
}

// sizeClass rounds up to what jemalloc allocates: four sizes to each doubling, at least 16 bytes apart.
func sizeClass(n int) int {
	spacing := max(1<<bits.Len(uint(n-1))/8, 16)
	return (n + spacing - 1) / spacing * spacing
}
