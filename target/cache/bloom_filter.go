package cache

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/internal/splitmix"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// BloomSize returns the bits and hashes of the smallest Bloom filter for so many IDs and a false-positive rate.
//
// With n IDs, m bits and k hashes, that rate is (1 - e^(-kn/m))^k. It is lowest when half the bits are set,
// at k = (m/n) ln 2, where it is 2^-k. Solving for m gives -n ln(rate) / (ln 2)^2.
func BloomSize(ids, falsePositive float64) (size, hashes float64) {
	size = math.Ceil(-ids * math.Log(falsePositive) / (math.Ln2 * math.Ln2))
	return size, math.Ceil(math.Ln2 * size / ids)
}

// A bloomLayout says which bits stand for an ID. They all lie in one block, so
// that a filter in Redis can be tested with one command.
type bloomLayout struct {
	blocks, blockBits, hashes uint64
}

// newBloomLayout sizes a filter for so many IDs. With blockBits 0 it is one block.
func newBloomLayout(ids units.Count, falsePositive float64, blockBits uint64) bloomLayout {
	size, hashes := BloomSize(float64(ids), falsePositive)
	if blockBits == 0 {
		blockBits = 64 * uint64(math.Ceil(size/64))
	}
	return bloomLayout{blocks: uint64(math.Ceil(size / float64(blockBits))), blockBits: blockBits, hashes: uint64(hashes)}
}

// block returns an ID's block, and the hash from which bit finds its bits there.
func (l bloomLayout) block(id catalog.ID) (block, hash uint64) {
	hash = splitmix.Hash(uint64(id))
	block, _ = bits.Mul64(hash, l.blocks) // the high word is in [0, blocks), without a division
	return block, hash
}

// bit returns the place in its block of an ID's n-th bit.
func (l bloomLayout) bit(hash, n uint64) uint64 {
	bit, _ := bits.Mul64(splitmix.Hash(hash+n), l.blockBits)
	return bit
}

// A bloomFilter is a Bloom filter of IDs that is read and added to without a lock.
type bloomFilter struct {
	bloomLayout
	words []atomic.Uint64 // the highest bit first, as in a Redis bitmap
}

func newBloomFilter(l bloomLayout) *bloomFilter {
	return &bloomFilter{l, make([]atomic.Uint64, l.blocks*l.blockBits/64)}
}

func (f *bloomFilter) add(id catalog.ID) {
	block, hash := f.block(id)
	for n := range f.hashes {
		bit := block*f.blockBits + f.bit(hash, n)
		f.words[bit/64].Or(1 << (63 - bit%64))
	}
}

// mayContain is never false for an ID that was added.
func (f *bloomFilter) mayContain(id catalog.ID) bool {
	block, hash := f.block(id)
	for n := range f.hashes {
		bit := block*f.blockBits + f.bit(hash, n)
		if f.words[bit/64].Load()&(1<<(63-bit%64)) == 0 {
			return false
		}
	}
	return true
}

// load adds every product in the database from the first ID on.
func (f *bloomFilter) load(ctx context.Context, db Database, first catalog.ID) error {
	if err := db.Scan(ctx, first, catalog.MaxID, func(id catalog.ID, _ int64) { f.add(id) }); err != nil {
		return fmt.Errorf("load a Bloom filter of products: %w", err)
	}
	return nil
}
