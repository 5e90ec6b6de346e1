package plan

import (
	"math"
	"math/bits"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/klauspost/compress/s2"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
)

// Bloom is the filter's size and effect.
type Bloom struct {
	Bytes  float64 `json:"bytes"`  // of one copy
	Copies int     `json:"copies"` // one for each instance, or one in Redis
	Shared bool    `json:"shared"`
	// FalsePositive is lower than the setting in a filter with room to spare.
	FalsePositive float64 `json:"false_positive"`
}

func bloomOf(v scenarios.Variant, products float64) *Bloom {
	b := v.Mitigations.Bloom
	if b == nil {
		return nil
	}
	size, hashes := bloom.EstimateParameters(uint(max(float64(b.Capacity), products)), float64(b.FalsePositive))
	m, k := float64(size), float64(hashes)
	f := &Bloom{Bytes: math.Ceil(m / 8), Copies: v.Service.Instances, Shared: b.Shared, FalsePositive: math.Pow(-math.Expm1(-k*products/m), k)}
	if b.Shared {
		f.Copies = 1
	}
	return f
}

// What Redis 7.0 allocates, in bytes.
const (
	emptyRedis = 1e6
	tableEntry = 32 // in the table of keys, and again in that of expiries
	object     = 16
	keyName    = 48 // a name of 32 to 44 characters
	pointer    = 8
	// valueHeader is what the reference service puts before a page.
	valueHeader = 25
)

// sizes are in bytes.
type sizes struct {
	product, marker float64
	slots           float64 // the table entries that one product takes
	fixed, limit    float64 // of all primaries
	shards, copies  float64 // 2 copies with a replica
}

func (m *model) newSizes() sizes {
	s := sizes{fixed: emptyRedis, limit: float64(m.Redis.MaxMemory), shards: 1, copies: 1, marker: stored(0, 2)}
	switch m.Redis.Topology {
	case servers.Sentinel:
		s.copies = 2
	case servers.Cluster:
		s.shards = 3
		s.fixed, s.limit = s.shards*s.fixed, s.shards*s.limit
	}
	if m.bloom != nil && m.bloom.Shared {
		s.fixed += m.bloom.Bytes
	}
	tables, page := 2, int(m.Data.ValueSize)
	if m.Mitigations.LogicalExpiry != nil {
		tables = 1
	}
	s.product, s.slots = stored(page, tables), float64(tables)
	switch b := m.Mitigations.BigValues; {
	case b == nil || page <= int(b.Above):
	case b.Mode == "split":
		whole, rest := (page-1)/int(b.Above), (page-1)%int(b.Above)+1
		s.product = stored(1, tables) + float64(whole)*stored(int(b.Above), tables) + stored(rest, tables)
		s.slots *= float64(whole + 2)
	default:
		s.product = stored(len(s2.EncodeBetter(nil, target.NewCatalog(m.Data).Product(1, 1).Body)), tables)
	}
	return s
}

// memory includes the keys that have expired, but that Redis has yet to find.
func (m *model) memory(t tally) float64 {
	expiries, volatile := t.products.expiries+t.markers.expiries, t.markers.held
	if m.Mitigations.LogicalExpiry == nil {
		volatile += t.products.held
	}
	dead := volatile * lingering(expiries/m.sizes.shards)
	keys := func(s stock) float64 { return s.held + min(s.due, dead*ratio(s.expiries, expiries)) }
	total := m.sizes.primaries(keys(t.products), keys(t.markers))
	if m.sizes.limit > 0 {
		total = min(total, m.sizes.limit)
	}
	return total * m.sizes.copies
}

// lingering is the expired keys that a node holds for each live one. Ten times
// a second Redis sweeps on through its keys, twenty at a time, until no more
// than two of twenty have expired. So they pile up in front of the sweep until
// it keeps pace; behind it there are none, which halves the mean.
func lingering(expiries float64) float64 {
	const sweeps, sample, tolerated = 10, 20, 2
	share := largest(1e-9, 0.9, func(share float64) bool {
		return sweeps*sample*share <= expiries*distuv.Binomial{N: sample, P: share}.CDF(tolerated)
	})
	return share / (1 - share) / 2
}

// primaries is the memory of the nodes that are not replicas.
func (s sizes) primaries(products, markers float64) float64 {
	total := s.fixed + products*s.product + markers*s.marker
	if slots := products*s.slots + 2*markers; slots > 1 {
		total += pointer * math.Exp2(math.Ceil(math.Log2(slots))) // hash tables double
	}
	return total
}

// stored is one key with a body of some length.
func stored(body, tables int) float64 {
	const longestEmbedded = 44
	length, overhead := valueHeader+body, 4
	switch {
	case length <= longestEmbedded: // the object and its string are allocated as one
		return float64(tables*tableEntry + keyName + allocated(object+length+overhead))
	case length >= 1<<16:
		overhead = 10
	case length >= 1<<8:
		overhead = 6
	}
	return float64(tables*tableEntry + keyName + object + allocated(length+overhead))
}

// allocated rounds up to jemalloc's size classes, four to each doubling.
func allocated(n int) int {
	class := max(1<<bits.Len(uint(n-1))/8, 16)
	return (n + class - 1) / class * class
}
