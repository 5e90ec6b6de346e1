// Package random holds the generator's source of random numbers and its Zipf distribution.
//
// A seed must give the same requests in every version of cachedrill, so the numbers that this package produces must
// not change.
package random

import (
	"hash/fnv"
	"math/bits"

	"github.com/cachedrill/cachedrill/internal/splitmix"
)

// An RNG is the SplitMix64 generator; convert a seed to make one. Unlike math/rand's generators it costs nothing to
// seed. So each request has an RNG of its own, and a shard can compute its requests without those of the others.
type RNG uint64

// Hash turns text into a seed.
func Hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

func (r *RNG) next() uint64 {
	*r += splitmix.Gamma
	return splitmix.Mix(uint64(*r))
}

// Child derives the nth of a family of independent generators. It does not advance r.
func (r RNG) Child(n uint64) RNG {
	r += RNG(n * 0xd1342543de82ef95)
	return RNG(r.next())
}

// Float64 is uniform in [0, 1).
func (r *RNG) Float64() float64 { return float64(int64(r.next()>>11)) / (1 << 53) }

// Int64N is uniform in [0, n).
func (r *RNG) Int64N(n int64) int64 {
	high, _ := bits.Mul64(r.next(), uint64(n))
	return int64(high)
}
