package target

import "sync/atomic"

// mix is the SplitMix64 hash.
func mix(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// uniform is the n-th number of a seeded sequence in [0, 1).
func uniform(seed, n uint64) float64 { return float64(mix(mix(seed)+n)>>11) / (1 << 53) }

// dice are seeded randomness that workers share without a lock.
type dice struct {
	seed  uint64
	rolls atomic.Uint64
}

func (d *dice) roll() float64 { return uniform(d.seed, d.rolls.Add(1)) }
