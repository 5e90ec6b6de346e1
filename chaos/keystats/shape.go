package keystats

import (
	"bytes"
	"slices"
)

// A key's shape is the key with all that could be data masked: "user:alice:cart" has the shape "user:*:cart".
//
// A key is read at three levels. Colons and bars end a field, any separator ends a segment, and
// joiners divide a segment into parts. A part is kept only if it is a listed word, a single letter,
// or one of the service's own words: the few short words that its keys begin with.
//
// So a shape holds no digit and no unlisted word of the key, but for a version such as "v2" or
// Django's leading ":1:", and the own words. Those carry a mark, so that the profile can still mask them.

const (
	mask        = '*'
	ownWordMark = '\x01'

	longestSeparator = 4 // as in "}|#|"
	longestJoiner    = 2
	mostLoneLetters  = 2
	longestShape     = 120
)

// A shaper finds the shapes of keys. Its results are valid until it is next used.
type shaper struct {
	ownWords        []wordHash
	tooManyOwnWords bool // so they are data, such as user names

	shape   []byte
	varying []byte // the last part that was masked
	unknown []byte // the first masked part that is not a number or a hash, such as a name
	// unlisted holds the first segments that have such a part, and hasID says that a number or a hash was masked.
	unlisted  [][]byte
	hasID     bool
	nameBytes int // how much of the key named its kind

	key         []byte
	loneLetters int
	hasWord     bool
	hasVersion  bool
	afterWord   int // the length of shape when it last ended in a word of several letters
}

// read sets shape, varying and unknown for a key.
func (s *shaper) read(key []byte) {
	s.key, s.shape = key[:min(len(key), MaxKey)], s.shape[:0]
	s.varying, s.unknown, s.unlisted, s.hasID = nil, nil, s.unlisted[:0], false
	s.loneLetters, s.hasWord, s.hasVersion, s.afterWord = 0, false, false, 0

	at := 0
	if len(key) > 3 && key[0] == ':' && classes[key[1]] == digit && key[2] == ':' { // Django's version
		s.shape, at = append(s.shape, key[:3]...), 3
	}
	for at < len(s.key) && len(s.shape) < longestShape {
		if classes[s.key[at]]&separator != 0 {
			at = s.readSeparators(at)
		} else {
			at = s.readSegment(at)
		}
	}
	if at < len(key) || len(s.shape) == 0 {
		s.mask(key[at:])
	}
}

// span returns the end of the run of bytes of a class that begins at start.
func (s *shaper) span(start int, of class) int {
	for start < len(s.key) && classes[s.key[start]]&of != 0 {
		start++
	}
	return start
}

// until returns the place of the next byte of a class, or the end of the key, and the classes of those before it.
func (s *shaper) until(start int, stop class) (end int, passed class) {
	for i, b := range s.key[start:] {
		if classes[b]&stop != 0 {
			return start + i, passed
		}
		passed |= classes[b]
	}
	return len(s.key), passed
}

func (s *shaper) readSeparators(start int) (end int) {
	end = s.span(start, separator)
	run := s.key[start:end]
	switch {
	case len(run) == 1 && run[0] != '?' && run[0] != '=':
		s.shape = append(s.shape, run[0])
	case len(run) > longestSeparator:
		s.maskUnknown(run)
	case string(run) == "://" || run[0] == '?': // the rest of a URL
		s.shape = append(s.shape, run...)
		fieldEnds, _ := s.until(end, fieldEnd)
		s.maskUnknown(s.key[end:fieldEnds])
		s.noteUnlisted(s.key[end:fieldEnds])
		return fieldEnds
	case run[0] == '=' && end == len(s.key) && s.endsInMask(): // the padding of base64
	default:
		s.shape = append(s.shape, run...)
	}
	return end
}

func (s *shaper) readSegment(start int) (end int) {
	// If an unknown part turns up, the shape is cut back to kept. The words of a slug are data, listed or not.
	kept := len(s.shape)
	for at := start; ; {
		partEnd, held := s.until(at, joiner|separator)
		if !s.readPart(s.key[at:partEnd], held) {
			return s.maskSegment(start, at, kept)
		}
		next := s.span(partEnd, joiner)
		if next-partEnd > longestJoiner {
			return s.maskSegment(start, at, kept)
		}
		if next == partEnd {
			return next
		}
		s.shape = append(s.shape, s.key[partEnd:next]...)
		if partEnd-at >= shortestInPair && (at == start || s.key[partEnd] == '_') {
			kept = len(s.shape)
		}
		if len(s.shape) >= longestShape {
			return next
		}
		at = next
	}
}

// readPart adds a word or masks an ID. It reports false, and adds nothing, for any other part.
func (s *shaper) readPart(part []byte, held class) bool {
	switch {
	case len(part) == 0:
		return true
	case held&^letter == 0 && s.readWord(part):
		return true
	case held&^(hexLetter|digit) == 0:
		s.mask(part)
		s.hasID = true
		return true
	case held&foreign != 0 || held&digit == 0:
		return false
	case len(part) == 2 && part[0] == 'v' && !s.hasVersion:
		s.addWord(part)
		s.hasVersion = true
		return true
	}
	word := part // of a part such as "product12" or "v20"
	for classes[word[len(word)-1]] == digit {
		word = word[:len(word)-1]
	}
	isListed := len(word) >= shortestInPair && len(word) <= longestWord && isLetters(word) && listed.has(hashWord(word))
	if !isListed && string(word) != "v" {
		return false
	}
	s.addWord(word)
	s.mask(part[len(word):])
	s.hasID = true
	return true
}

// readWord adds letters to the shape if they may be shown.
func (s *shaper) readWord(word []byte) bool {
	if len(word) > longestWord {
		return false
	}
	h := hashWord(word)
	switch {
	case len(word) == 1 && s.loneLetters < mostLoneLetters:
		s.loneLetters++
	case listed.has(h) || listed.split(word) > 0:
	case s.isOwnWord(word, h):
		s.shape = append(s.shape, ownWordMark)
	default:
		return false
	}
	s.addWord(word)
	return true
}

func (s *shaper) addWord(word []byte) {
	s.shape, s.hasWord = append(s.shape, word...), true
	if len(word) >= shortestInPair {
		s.afterWord = len(s.shape)
	}
}

// isOwnWord reports whether an unlisted word is one that the service's keys begin with, and learns it if so.
func (s *shaper) isOwnWord(word []byte, h wordHash) bool {
	if slices.Contains(s.ownWords, h) {
		return looksLikeWord(word) // the hash is the same in upper case
	}
	isFirst := !s.hasWord && s.varying == nil
	if s.tooManyOwnWords || !isFirst || !looksLikeWord(word) {
		return false
	}
	if len(s.ownWords) == mostOwnWords {
		s.tooManyOwnWords = true
		return false
	}
	s.ownWords = append(s.ownWords, h)
	return true
}

// maskSegment masks the segment that begins at start and has an unknown part, and returns where to read on.
func (s *shaper) maskSegment(start, unknownPart, kept int) (end int) {
	end, held := s.until(unknownPart, separator)
	rest := s.key[unknownPart:end]
	switch {
	case held&foreign != 0 && isBinary(rest): // what look like separators in it are chance
		kept, end = min(kept, s.afterWord), len(s.key)
		if kept > 0 && kept < len(s.shape) && classes[s.shape[kept]]&(separator|joiner) != 0 {
			kept++
		}
		s.hasID = true
	case held&foreign != 0 && bytes.IndexByte(rest, '@') >= 0: // an email address, whose dots are its own
		kept = bytes.LastIndexAny(s.shape, ":|") + 1
		end, _ = s.until(end, fieldEnd)
		s.hasID = true
	default:
		s.noteUnlisted(s.key[start:end])
	}
	s.shape = s.shape[:kept]
	s.afterWord = min(s.afterWord, kept)

	// A lock must not share a pattern with the key that it guards.
	const suffix = len("_lock")
	if end-start > suffix && classes[s.key[end-suffix]] == joiner && string(s.key[end-suffix+1:end]) == "lock" {
		s.maskUnknown(s.key[min(unknownPart, end-suffix) : end-suffix])
		s.shape = append(s.shape, s.key[end-suffix:end]...)
		return end
	}
	s.maskUnknown(s.key[unknownPart:end])
	return end
}

func (s *shaper) noteUnlisted(segment []byte) {
	if len(s.unlisted) < mostNames {
		s.unlisted = append(s.unlisted, segment)
	}
}

func (s *shaper) maskUnknown(part []byte) {
	if s.unknown == nil {
		s.unknown = part
	}
	s.mask(part)
}

func (s *shaper) mask(part []byte) {
	s.shape, s.varying = appendMask(s.shape), part
}

func (s *shaper) endsInMask() bool { return len(s.shape) > 0 && s.shape[len(s.shape)-1] == mask }

// appendMask adds a mask, or widens the last if only punctuation follows it. Brackets are kept, to stay in pairs.
func appendMask(shape []byte) []byte {
	for i := len(shape) - 1; i >= 0; i-- {
		switch b := shape[i]; {
		case b == mask:
			return shape[:i+1]
		case classes[b]&(separator|joiner) == 0, b == '{', b == '}', b == '[', b == ']', b == '(', b == ')':
			return append(shape, mask)
		}
	}
	return append(shape, mask)
}
