package keystats

import "time"

// The hot keys are found by Filtered Space-Saving (Homem and Carvalho), in buckets of a cache line each.
//
// A key that is not in its bucket counts its lookups in a cell of the filter, which it shares with others.
// Once the cell outweighs the bucket's lightest key, it takes that key's place. The key that leaves raises
// its own cell to its count. So a cell never counts less than any key of its own that is outside the buckets,
// and its count when a key enters is the most by which that key's own count can fall short.
//
// Weights choose the keys, and are halved every halfLife. Counts are what is reported, and run from t=0.

const (
	hotBuckets  = 4096
	bucketWays  = 8
	filterCells = 1 << 17
	halfLife    = 10 * time.Second
	// lookupWeight lets one lookup outlast a few halvings, which matters at ten requests a second.
	lookupWeight = 16
)

type hotSet struct {
	buckets  [hotBuckets]hotBucket
	keys     [hotBuckets][bucketWays]hotKey
	filter   [filterCells]filterCell
	halvedAt time.Duration
}

type hotBucket struct {
	tags    [bucketWays]uint32 // 0 marks a free way
	weights [bucketWays]uint32
}

type filterCell struct{ weight, count uint32 }

// A hotKey holds a key's state for as long as it is hot, whether or not the key is in the sample.
type hotKey struct {
	state              keyState
	lookups, uncounted int64
	lookedUpAt         time.Duration
	database           int
	name               []byte
}

func bucketOf(hash uint64) uint64 { return hash >> 32 % hotBuckets }
func tagOf(hash uint64) uint32    { return uint32(hash) | 1<<31 }

func (h *hotSet) cell(hash uint64) *filterCell { return &h.filter[hash>>44%filterCells] }

// find returns a hot key and its weight, or nil.
func (h *hotSet) find(hash uint64) (*hotKey, *uint32) {
	b, tag := bucketOf(hash), tagOf(hash)
	bucket := &h.buckets[b]
	for way := range bucketWays {
		if bucket.tags[way] == tag && h.keys[b][way].state.hash == hash {
			return &h.keys[b][way], &bucket.weights[way]
		}
	}
	return nil, nil
}

// offer counts a lookup of a key that is not hot. If that makes it hot, offer returns its place,
// where the caller must replace the state of the key that has left.
func (h *hotSet) offer(hash uint64, e *Event) *hotKey {
	b, cell := bucketOf(hash), h.cell(hash)
	bucket := &h.buckets[b]
	lightest, least := 0, bucket.weights[0]
	for way, weight := range &bucket.weights {
		if weight < least {
			lightest, least = way, weight
		}
	}
	// The margin keeps keys that are all as cold as each other from changing places all the time.
	if cell.weight < least+least/2 {
		cell.weight += lookupWeight
		cell.count++
		return nil
	}

	k, entering := &h.keys[b][lightest], *cell
	if bucket.tags[lightest] != 0 {
		left := h.cell(k.state.hash)
		left.weight = max(left.weight, least)
		left.count = max(left.count, uint32(k.lookups+k.uncounted))
	}
	bucket.tags[lightest], bucket.weights[lightest] = tagOf(hash), entering.weight+lookupWeight
	k.lookups, k.uncounted = 1, int64(entering.count)
	k.database, k.name = e.Database, append(k.name[:0], e.Key[:min(len(e.Key), MaxKey+1)]...)
	return k
}

// age halves the weights once for each halfLife that has passed.
func (h *hotSet) age(now time.Duration) {
	halvings := int64((now - h.halvedAt) / halfLife)
	if halvings <= 0 {
		return
	}
	h.halvedAt = now.Truncate(halfLife)
	for b := range h.buckets {
		for way := range bucketWays {
			h.buckets[b].weights[way] >>= halvings
		}
	}
	for i := range h.filter {
		h.filter[i].weight >>= halvings
	}
}

func (h *hotSet) resetCounts() {
	for k := range h.all {
		k.lookups, k.uncounted = 0, 0
	}
	for i := range h.filter {
		h.filter[i].count = 0
	}
}

// all yields each hot key and its weight.
func (h *hotSet) all(yield func(*hotKey, uint32) bool) {
	for b := range h.buckets {
		for way, tag := range &h.buckets[b].tags {
			if tag != 0 && !yield(&h.keys[b][way], h.buckets[b].weights[way]) {
				return
			}
		}
	}
}
