package loadgen

import (
	"hash/fnv"
	"math/bits"
)

// dice is SplitMix64. Unlike math/rand's generators it costs nothing to seed,
// so each request has dice of its own, and a shard can work out its requests
// without those of the others.
type dice uint64

func hashText(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

func (d *dice) roll() uint64 {
	*d += 0x9e3779b97f4a7c15
	z := uint64(*d)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// child returns the nth independent dice that d stands for.
func (d dice) child(n uint64) dice {
	d += dice(n * 0xd1342543de82ef95)
	return dice(d.roll())
}

// share is uniform in [0, 1).
func (d *dice) share() float64 { return float64(int64(d.roll()>>11)) / (1 << 53) }

// below is uniform in [0, n).
func (d *dice) below(n int64) int64 {
	high, _ := bits.Mul64(d.roll(), uint64(n))
	return int64(high)
}
