package target

import (
	"context"
	"fmt"
	"math/bits"
	"sync/atomic"

	"github.com/bits-and-blooms/bloom/v3"
)

// A filter is a Bloom filter of IDs that needs no lock. All the bits of one ID
// lie in one block, so that a filter in Redis can be asked in one command.
type filter struct {
	geometry
	words []atomic.Uint64 // the highest bit first, as in a Redis bitmap
}

type geometry struct {
	blocks, blockBits, probes uint64
}

// newGeometry sizes a filter by Bloom's formula. With blockBits 0 it is one block.
func newGeometry(ids int64, falsePositive float64, blockBits uint64) geometry {
	size, probes := bloom.EstimateParameters(uint(ids), falsePositive)
	if blockBits == 0 {
		blockBits = (uint64(size) + 63) / 64 * 64
	}
	return geometry{blocks: (uint64(size) + blockBits - 1) / blockBits, blockBits: blockBits, probes: uint64(probes)}
}

// block returns an ID's block, and the hash from which bit finds its bits there.
func (g geometry) block(id ID) (block, hash uint64) {
	hash = mix(uint64(id))
	block, _ = bits.Mul64(hash, g.blocks)
	return block, hash
}

func (g geometry) bit(hash, probe uint64) uint64 {
	bit, _ := bits.Mul64(mix(hash+probe), g.blockBits)
	return bit
}

func newFilter(g geometry) *filter {
	return &filter{g, make([]atomic.Uint64, g.blocks*g.blockBits/64)}
}

func (f *filter) add(id ID) {
	block, hash := f.block(id)
	for probe := range f.probes {
		bit := block*f.blockBits + f.bit(hash, probe)
		f.words[bit/64].Or(1 << (63 - bit%64))
	}
}

// has is never false for an ID that was added.
func (f *filter) has(id ID) bool {
	block, hash := f.block(id)
	for probe := range f.probes {
		bit := block*f.blockBits + f.bit(hash, probe)
		if f.words[bit/64].Load()&(1<<(63-bit%64)) == 0 {
			return false
		}
	}
	return true
}

// load adds every product in the database.
func (f *filter) load(ctx context.Context, t *tables) error {
	if err := t.scan(ctx, 1, MaxID, func(id ID, _ int64) { f.add(id) }); err != nil {
		return fmt.Errorf("load the Bloom filter: %w", err)
	}
	return nil
}
