// Package splitmix is the SplitMix64 hash, and seeded random numbers made with it. The load generator and
// the reference service both use it, so its numbers must not change: a seed gives the same run in every version.
package splitmix

import "sync/atomic"

// Gamma is what SplitMix64 adds to its state at each step.
const Gamma = 0x9e3779b97f4a7c15

// Hash scrambles x, so that consecutive inputs give unrelated outputs.
func Hash(x uint64) uint64 { return Mix((x + 1) * Gamma) }

// Mix turns a state of SplitMix64 into its output.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Uniform returns the n-th number of a seeded sequence in [0, 1).
func Uniform(seed, n uint64) float64 { return float64(Hash(Hash(seed)+n)>>11) / (1 << 53) }

// A Rand is a seeded sequence that goroutines can share without a lock, which those of math/rand cannot.
type Rand struct {
	Seed  uint64
	drawn atomic.Uint64
}

// Float64 returns the next number in [0, 1).
func (r *Rand) Float64() float64 { return Uniform(r.Seed, r.drawn.Add(1)) }
