package keystats

import (
	"math/bits"

	"github.com/cachedrill/cachedrill/record"
)

const fewestMarkedKeys = 3

// A pattern adds up what happened to the keys of one shape, or of one kind of a shape.
type pattern struct {
	id    patternID
	shape string
	use   record.KeyUse
	// isCache is use == record.UseCache, which every lookup asks.
	isCache bool

	// See kinds.go.
	names           []string // that lead to it from the shape
	parent          *pattern
	kinds           map[string]*pattern
	hasTooManyKinds bool

	// See use.go.
	named             record.KeyUse // by its words, if they name a use
	namesAnotherThing bool
	hasToken          bool
	contended         bool // a key was the subject of a SET NX or a script, as a lock is

	keys, unknownWords distinct
	events             int64
	lookedUp           bool // ever, even before t=0

	// Lookups since t=0. Each is counted for good under the use that the pattern had at the time.
	cacheLookups, otherLookups lookups
	settled                    int64 // of the cache misses: a fill followed

	writes, noTTL, increments int64
	fills                     int64 // of writes, under any use
	deadlines                 deadlines
	acquired, released        int64 // keys added as a lock is, and those of them that were then removed
	ttl, size, rebuild        spread
	lockedFills               int64
	worstHerd, worstHerdFills int64
	mostFills                 int64
	smallValues               [4]smallValue

	// What became of the latest misses and writes of sampled keys.
	sampledMisses standIns[missKind]
	sampledEnds   standIns[missKind]                            // of the keys that had a value: expired or lost
	sampledWrites [AddFailed - Write + 1]standIns[writeOutcome] // by Op
}

type lookups struct{ hits, misses int64 }

func newPattern(shape string, names []string) *pattern {
	p := &pattern{shape: shape, names: names}
	p.named, p.namesAnotherThing = useByName(shape, names)
	p.classify()
	return p
}

// lookups returns where to count a lookup.
func (p *pattern) lookups() *lookups {
	p.lookedUp = true
	if p.isCache {
		return &p.cacheLookups
	}
	return &p.otherLookups
}

// A smallValue is one that fills often wrote.
type smallValue struct {
	hash        uint64
	size, fills int64
	votes       int64
	keys        distinct
}

// noteSmallFill keeps the commonest small values, by the algorithm of Misra and Gries.
func (p *pattern) noteSmallFill(key uint64, e *Event) {
	var free *smallValue
	for i := range p.smallValues {
		switch v := &p.smallValues[i]; {
		case v.votes == 0:
			free = v
		case v.hash == e.ValueHash:
			v.fills++
			v.votes++
			v.keys.add(key)
			return
		}
	}
	if free != nil {
		*free = smallValue{hash: e.ValueHash, size: e.Size, fills: 1, votes: 1}
		free.keys.add(key)
		return
	}
	for i := range p.smallValues {
		p.smallValues[i].votes--
	}
}

// markers counts the fills with a value that several keys share, and that is far smaller than a real one.
func (p *pattern) markers() (n int64) {
	for _, v := range p.smallValues {
		if v.keys.atLeast() >= fewestMarkedKeys && p.size.max > max(2*v.size, longestNumber) {
			n += v.fills
		}
	}
	return n
}

// A distinct tells few things from many. It has one bit set for each, chosen by hash.
type distinct uint64

func (d *distinct) add(hash uint64) { *d |= 1 << (hash >> 20 % 64) }

func (d distinct) atLeast() int { return bits.OnesCount64(uint64(d)) }

// noteHerd keeps the worst of the episodes that ended in a fill.
func (p *pattern) noteHerd(k *keyState) {
	herd, fills := int64(k.herd), int64(k.fills)
	if herd > p.worstHerd || herd == p.worstHerd && fills > p.worstHerdFills {
		p.worstHerd, p.worstHerdFills = herd, fills
	}
	p.mostFills = max(p.mostFills, fills)
}
