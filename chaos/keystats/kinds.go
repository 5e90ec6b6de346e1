package keystats

import (
	"bytes"
	"slices"
)

// "acme:gizmo:1" and "acme:doodad:1" have one shape, since their nouns may not be shown. But one may be a
// cache and the other a counter, so they must not have one pattern. Each unlisted name in a key therefore leads
// from the shape's pattern to a kind of it, which is a pattern too. A key belongs to the last kind that it reaches.
//
// Names are kept in memory only to tell kinds apart. One reaches a result only if the scenario holds it.

const (
	maxKinds      = 1024
	maxKindsOfOne = 48 // a place with more names than this holds data, such as user names
	mostNames     = 3  // of one key
	longestName   = 96
	// longestCoded is the longest word with a digit inside it, as in "i18n". A longer one is an ID.
	longestCoded = 5
	// shortestToken is how many bytes of ID a key needs to be hard to guess, as a session's must be.
	shortestToken = 15
)

// kindOf follows the names of the key that the shaper has read, from the pattern of its shape.
func (ps *patternSet) kindOf(p *pattern) *pattern {
	s := &ps.shaper
	s.nameBytes = 0
	for i, segment := range s.unlisted {
		var segmentHasID bool
		ps.name, segmentHasID = appendName(ps.name[:0], segment)
		s.hasID = s.hasID || segmentHasID
		// With no number or hash in the key, its last name is what varies, as in "post:how-to-brew-tea".
		if i == len(s.unlisted)-1 && !s.hasID {
			break
		}
		if len(ps.name) == 0 {
			continue
		}
		kind := p.kinds[string(ps.name)]
		if kind == nil {
			kind = ps.addKind(p)
		}
		if kind == nil {
			break
		}
		p, s.nameBytes = kind, s.nameBytes+len(ps.name)
	}
	return p
}

// addKind makes ps.name a kind of a pattern, or returns nil if there is no room.
func (ps *patternSet) addKind(parent *pattern) *pattern {
	if len(parent.kinds) == maxKindsOfOne {
		parent.hasTooManyKinds = true
		return nil
	}
	isUnderData := parent.parent != nil && parent.parent.hasTooManyKinds
	if isUnderData || len(ps.all)-ps.shapes() == maxKinds {
		return nil
	}
	if parent.kinds == nil {
		parent.kinds = map[string]*pattern{}
	}
	name := string(ps.name)
	kind := newPattern(parent.shape, append(slices.Clone(parent.names), name))
	kind.id, kind.parent = patternID(len(ps.all)), parent
	ps.all, parent.kinds[name] = append(ps.all, kind), kind
	return kind
}

// appendName appends the words of a segment, each followed by a space, and reports whether it left out an ID.
func appendName(name, segment []byte) (_ []byte, hasID bool) {
	if len(segment) > 2*longestName {
		return name, true
	}
	for len(segment) > 0 {
		end, held := 0, class(0)
		for end < len(segment) && classes[segment[end]]&(joiner|separator) == 0 {
			held |= classes[segment[end]]
			end++
		}
		part := segment[:end]
		segment = segment[min(end+1, len(segment)):]

		word := wordOfPart(part, held)
		hasID = hasID || len(word) < len(part)
		if len(word) > 0 && len(name)+len(word) < longestName {
			name = append(append(name, word...), ' ')
		}
	}
	return name, hasID
}

// wordOfPart returns a part without the number at its end, or nothing if it is all an ID.
func wordOfPart(part []byte, held class) []byte {
	const digits = "0123456789"
	if held&^(hexLetter|digit) == 0 || held&foreign != 0 && isBinary(part) {
		return nil
	}
	if held&digit == 0 {
		return part
	}
	word := bytes.TrimRight(part, digits)
	if len(word) > longestCoded && bytes.ContainsAny(word, digits) {
		return nil
	}
	return word
}

// holdsToken reports whether the key that was last sorted has a long ID.
func (s *shaper) holdsToken() bool { return len(s.key)-len(s.shape)-s.nameBytes >= shortestToken }

// deepestKind follows names for as long as they lead to a kind that has a row of its own.
func (p *pattern) deepestKind(names []string) *pattern {
	for _, name := range names {
		kind := p.kinds[name]
		if kind == nil || !kind.standsApart() {
			break
		}
		p = kind
	}
	return p
}

// allEvents counts a pattern's events with those of its kinds.
func (p *pattern) allEvents() int64 {
	n := p.events
	for _, kind := range p.kinds {
		n += kind.allEvents()
	}
	return n
}
