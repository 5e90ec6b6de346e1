package loadgen

import (
	"math"
	"sort"
	"time"

	"github.com/cachedrill/cachedrill/loadgen/internal/random"
	"github.com/cachedrill/cachedrill/record"
)

const (
	// blockMean is the mean number of arrivals in a block, over all shards.
	blockMean = 1024
	// blockMax is 32 standard deviations above the mean.
	blockMax = 2 * blockMean
)

// An arrival is a position on a stream's ramps, and the RNG of its request.
type arrival struct {
	position float64
	rng      random.RNG
}

// arrivals are one shard's instants of one stream.
//
// They are drawn as positions (see ramp), where the rate is always 1, and then mapped to instants. Positions are cut
// into blocks of blockMean. The seed alone gives the number of a block's members and the place of each, and a Poisson
// number of uniform places is a Poisson process. Members go to the shards round-robin.
//
// So a shard computes only its own members, the shards together are exactly the unsharded schedule, and a block that
// there is no time to send is counted without being generated.
type arrivals struct {
	ramps ramps
	sizes []float64 // cumulative distribution of a block's size; nil if evenly spaced
	seed  random.RNG
	shard record.Shard

	block    int64     // the next to be made
	assigned int       // members of earlier blocks, modulo the shards
	ramp     int       // holds the latest arrival
	pending  []arrival // what is left of the latest block, in order

	made, sorted [blockMax]arrival // storage for pending
}

func newArrivals(rs ramps, uniform bool, seed random.RNG, shard record.Shard) *arrivals {
	a := &arrivals{ramps: rs, seed: seed, shard: shard}
	if !uniform {
		a.sizes = poissonSizes()
	}
	if len(rs) > 0 {
		a.block = int64(math.Floor(rs[0].first / blockMean))
		a.drop(rs[0].first)
	}
	return a
}

// poissonSizes is the cumulative Poisson distribution with mean blockMean.
func poissonSizes() []float64 {
	sizes, sum := make([]float64, blockMax), 0.0
	for k := range sizes {
		logFactorial, _ := math.Lgamma(float64(k + 1))
		sum += math.Exp(float64(k)*math.Log(blockMean) - blockMean - logFactorial)
		sizes[k] = sum
	}
	return sizes
}

// next returns the next instant and its request's RNG.
func (a *arrivals) next() (at time.Duration, rng random.RNG, ok bool) {
	for len(a.pending) == 0 {
		if len(a.ramps) == 0 || float64(a.block*blockMean) >= a.ramps[len(a.ramps)-1].last {
			return 0, 0, false
		}
		a.makeBlock()
	}
	head := a.pending[0]
	for head.position >= a.ramps[a.ramp].last {
		if a.ramp == len(a.ramps)-1 {
			return 0, 0, false
		}
		a.ramp++
	}
	a.pending = a.pending[1:]
	return a.ramps[a.ramp].instant(head.position), head.rng, true
}

// skip drops the arrivals before t and counts them.
func (a *arrivals) skip(t time.Duration) int64 { return a.drop(a.ramps.position(t)) }

// drop is skip for a position. It generates only the block that holds it.
func (a *arrivals) drop(position float64) (dropped int64) {
	for {
		n := sort.Search(len(a.pending), func(i int) bool { return a.pending[i].position >= position })
		a.pending, dropped = a.pending[n:], dropped+int64(n)
		for float64((a.block+1)*blockMean) <= position {
			_, _, count := a.nextBlock()
			dropped += int64(count)
		}
		if float64(a.block*blockMean) >= position {
			return dropped
		}
		a.makeBlock()
	}
}

// nextBlock moves past a block. It returns the parent of its members' RNGs, this shard's first member, and how many
// members this shard has.
func (a *arrivals) nextBlock() (members random.RNG, first, count int) {
	rng := a.seed.Child(uint64(a.block))
	size, shards := blockMean, a.shard.Count
	if a.sizes != nil {
		size = sort.SearchFloat64s(a.sizes, rng.Float64()*a.sizes[blockMax-1])
	}
	first = (a.shard.Index - a.assigned + shards) % shards
	a.block++
	a.assigned = (a.assigned + size) % shards
	return rng.Child(0), first, (size - first + shards - 1) / shards
}

// makeBlock generates this shard's members of the next block, into pending.
func (a *arrivals) makeBlock() {
	start := float64(a.block * blockMean)
	members, member, count := a.nextBlock()
	a.pending = a.made[:count]
	for i := range a.pending {
		rng, place := members.Child(uint64(member)), float64(member)+0.5
		if a.sizes != nil {
			place = rng.Float64() * blockMean
		}
		a.pending[i] = arrival{start + place, rng}
		member += a.shard.Count
	}
	if a.sizes != nil {
		a.sort(start)
	}
}

// sort orders a block in linear time, which its uniform places allow. A
// comparison sort would cost as much as the rest of the schedule.
//
// A counting sort puts the n arrivals into n buckets, and an insertion sort orders the few within each bucket.
func (a *arrivals) sort(start float64) {
	var starts [blockMax + 2]uint16
	n := len(a.pending)
	bucketsPerPlace := float64(n) / blockMean
	for _, x := range a.pending {
		starts[int((x.position-start)*bucketsPerPlace)+1]++
	}
	for i := range n {
		starts[i+1] += starts[i]
	}
	sorted := a.sorted[:n]
	for _, x := range a.pending {
		slot := &starts[int((x.position-start)*bucketsPerPlace)]
		sorted[*slot] = x
		*slot++
	}
	for i := 1; i < n; i++ {
		for j := i; j > 0 && sorted[j].position < sorted[j-1].position; j-- {
			sorted[j], sorted[j-1] = sorted[j-1], sorted[j]
		}
	}
	a.pending = sorted
}
