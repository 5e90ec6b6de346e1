package keystats

import (
	"github.com/cespare/xxhash/v2"

	"github.com/cachedrill/cachedrill/record"
)

// Limits on the variety of shapes. A shape that would pass one is cut short, and ends in a mask.
const (
	maxPatterns = 512
	maxPrefixes = 4096
	maxBranches = 96 // different segments after one prefix
	// Once there are crowdedPatterns, a new shape of more than two segments keeps only its first.
	// That leaves room for new kinds of key when one kind has endless variety.
	crowdedPatterns = 384
)

// A patternID is a place in patternSet.all.
type patternID uint16

const otherPattern patternID = 0

// A patternSet sorts keys into a bounded number of patterns.
type patternSet struct {
	shaper    shaper
	all       []*pattern
	byShape   map[string]patternID
	branches  map[string]int // for each prefix of whole segments, how many longer ones there are
	cut, name []byte
}

func newPatternSet() patternSet {
	return patternSet{
		all:      []*pattern{otherPattern: newPattern(record.OtherPatterns, nil)},
		byShape:  map[string]patternID{},
		branches: map[string]int{"": 0},
	}
}

// shapes counts the patterns that are not kinds of another.
func (ps *patternSet) shapes() int { return len(ps.byShape) + 1 }

// of returns the pattern of a key.
func (ps *patternSet) of(key []byte) patternID {
	ps.shaper.read(key)
	id, ok := ps.byShape[string(ps.shaper.shape)]
	if !ok {
		id = ps.add(ps.limit(ps.shaper.shape))
	}
	if id == otherPattern {
		return id
	}
	p := ps.kindOf(ps.all[id])
	if !p.hasToken && ps.shaper.holdsToken() {
		p.hasToken = true
		p.classify()
	}
	return p.id
}

// include returns the pattern of a key, and counts the key among its own and those of what it is a kind of.
func (ps *patternSet) include(key []byte, hash uint64) patternID {
	id := ps.of(key)
	p, names := ps.all[id], ps.all[id].names
	p.keys.add(hash)
	for p.parent != nil {
		p = p.parent
		p.keys.add(hash)
	}
	switch s := &ps.shaper; {
	case len(names) > 0 && s.hasID:
		p.unknownWords.add(xxhash.Sum64String(names[0]))
	case s.unknown != nil && s.hasID:
		p.unknownWords.add(xxhash.Sum64(s.unknown))
	case s.unknown != nil: // then a name is its ID
		p.unknownWords.add(xxhash.Sum64(s.varying))
	}
	return id
}

// varyingPart returns a hash of the last masked part of a key, which a key and its lock have in common.
func (ps *patternSet) varyingPart(key []byte) uint64 {
	ps.shaper.read(key)
	return xxhash.Sum64(ps.shaper.varying)
}

// limit returns shape, cut short at the first segment for which there is no room.
func (ps *patternSet) limit(shape []byte) []byte {
	if first := segmentEnd(shape, 0); ps.shapes() >= crowdedPatterns && segmentEnd(shape, first) < len(shape) {
		return ps.cutAt(shape, first)
	}
	for start := 0; start < len(shape); start = segmentEnd(shape, start) {
		end := segmentEnd(shape, start)
		if _, ok := ps.branches[string(shape[:end])]; ok {
			continue
		}
		full := ps.shapes() == maxPatterns || len(ps.branches) >= maxPrefixes
		if full || ps.branches[string(shape[:start])] >= maxBranches {
			return ps.cutAt(shape, start)
		}
		ps.branches[string(shape[:start])]++
		ps.branches[string(shape[:end])] = 0
	}
	return shape
}

func (ps *patternSet) cutAt(shape []byte, end int) []byte {
	ps.cut = appendMask(append(ps.cut[:0], shape[:end]...))
	return ps.cut
}

// segmentEnd returns the end of the segment that begins at start, with the separators that follow it.
func segmentEnd[Text string | []byte](shape Text, start int) int {
	for start < len(shape) && classes[shape[start]]&separator == 0 {
		start++
	}
	for start < len(shape) && classes[shape[start]]&separator != 0 {
		start++
	}
	return start
}

func (ps *patternSet) add(shape []byte) patternID {
	if id, ok := ps.byShape[string(shape)]; ok {
		return id
	}
	wasCut := string(shape) != string(ps.shaper.shape)
	if ps.shapes() == maxPatterns || wasCut && len(shape) == 1 {
		return otherPattern
	}
	id, p := patternID(len(ps.all)), newPattern(string(shape), nil)
	p.id = id
	ps.all, ps.byShape[p.shape] = append(ps.all, p), id
	return id
}
