package loadgen

import (
	"math"
	"sort"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const (
	// blockMean is the mean number of arrivals in a block, over all shards.
	blockMean = 1024
	// blockMax is 32 standard deviations above the mean.
	blockMax = 2 * blockMean
)

// An arrival is a position on a stream's ramps, and the dice of its request.
type arrival struct {
	position float64
	dice     dice
}

// arrivals are one shard's instants of one stream.
//
// Positions are cut into blocks. The seed alone gives a block's size and each
// member's place in it, and a Poisson number of uniform places is a Poisson
// process. Members are dealt to the shards in turn. So a shard works out only
// its own, the shards together are exactly the unsharded schedule, and a block
// that there is no time to send is counted without being made.
type arrivals struct {
	ramps ramps
	sizes []float64 // cumulative distribution of a block's size; nil if evenly spaced
	seed  dice
	shard record.Shard

	block   int64     // the next to be made
	dealt   int       // members of earlier blocks, modulo the shards
	ramp    int       // holds the latest arrival
	pending []arrival // what is left of the latest block, in order

	made, sorted [blockMax]arrival
}

func newArrivals(rs ramps, uniform bool, seed dice, shard record.Shard) *arrivals {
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

func poissonSizes() []float64 {
	sizes, sum := make([]float64, blockMax), 0.0
	for k := range sizes {
		factorial, _ := math.Lgamma(float64(k + 1))
		sum += math.Exp(float64(k)*math.Log(blockMean) - blockMean - factorial)
		sizes[k] = sum
	}
	return sizes
}

// next returns the next instant and its request's dice.
func (a *arrivals) next() (time.Duration, dice, bool) {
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
	return a.ramps[a.ramp].instant(head.position), head.dice, true
}

// skip drops the arrivals before t and counts them.
func (a *arrivals) skip(t time.Duration) int64 { return a.drop(a.ramps.position(t)) }

func (a *arrivals) drop(position float64) (dropped int64) {
	for {
		n := sort.Search(len(a.pending), func(i int) bool { return a.pending[i].position >= position })
		a.pending, dropped = a.pending[n:], dropped+int64(n)
		for float64((a.block+1)*blockMean) <= position {
			_, _, count := a.deal()
			dropped += int64(count)
		}
		if float64(a.block*blockMean) >= position {
			return dropped
		}
		a.makeBlock()
	}
}

// deal moves on a block. It returns the block's dice, this shard's first member
// and how many it has.
func (a *arrivals) deal() (block dice, first, count int) {
	block, size, shards := a.seed.child(uint64(a.block)), blockMean, a.shard.Count
	if a.sizes != nil {
		size = sort.SearchFloat64s(a.sizes, block.share()*a.sizes[blockMax-1])
	}
	first = (a.shard.Index - a.dealt + shards) % shards
	a.block, a.dealt = a.block+1, (a.dealt+size)%shards
	return block.child(0), first, (size - first + shards - 1) / shards
}

func (a *arrivals) makeBlock() {
	start := float64(a.block * blockMean)
	block, member, count := a.deal()
	a.pending = a.made[:count]
	for i := range a.pending {
		d, place := block.child(uint64(member)), float64(member)+0.5
		if a.sizes != nil {
			place = d.share() * blockMean
		}
		a.pending[i] = arrival{start + place, d}
		member += a.shard.Count
	}
	if a.sizes != nil {
		a.sort(start)
	}
}

// sort orders a block in linear time, which its uniform places allow. A
// comparison sort would cost as much as the rest of the schedule.
func (a *arrivals) sort(start float64) {
	var starts [blockMax + 2]uint16
	n := len(a.pending)
	perPlace := float64(n) / blockMean
	for _, x := range a.pending {
		starts[int((x.position-start)*perPlace)+1]++
	}
	for i := range n {
		starts[i+1] += starts[i]
	}
	sorted := a.sorted[:n]
	for _, x := range a.pending {
		slot := &starts[int((x.position-start)*perPlace)]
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
