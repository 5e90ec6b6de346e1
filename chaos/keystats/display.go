package keystats

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	severalKeys = 8
	// So many unknown words show that a place in a pattern holds names or slugs. After a mask, fewer do.
	manyWords, manyWordsAfterMask = 24, 3
)

// texts returns the text to show for each pattern. Patterns with the same text share a row.
func (ps *patternSet) texts() []string {
	ownWordKeys := map[string]distinct{}
	for _, p := range ps.all {
		for _, rest := range strings.Split(p.shape, string(ownWordMark))[1:] {
			ownWordKeys[leadingLetters(rest)] |= p.keys
		}
	}
	isShown := func(ownWord string) bool {
		return !ps.shaper.tooManyOwnWords && ownWordKeys[ownWord].atLeast() >= severalKeys
	}

	texts := make([]string, len(ps.all))
	for i, p := range ps.all {
		pieces := strings.Split(ps.generalise(p).shape, string(ownWordMark))
		for j := 1; j < len(pieces); j++ {
			if word := leadingLetters(pieces[j]); !isShown(word) {
				pieces[j] = string(mask) + pieces[j][len(word):]
			}
		}
		texts[i] = joinMasks(strings.Join(pieces, ""))
	}
	return texts
}

func leadingLetters(text string) string {
	end := 0
	for end < len(text) && classes[text[end]]&letter != 0 {
		end++
	}
	return text[:end]
}

func joinMasks(shape string) string {
	var joined []byte
	for _, b := range []byte(shape) {
		if b == mask {
			joined = appendMask(joined)
		} else {
			joined = append(joined, b)
		}
	}
	return string(joined)
}

// generalise returns the pattern that p is a chance variant of, or else p. Some data happens to be a listed
// word: "user:admin" belongs with "user:*", and "post:best-*" with "post:*", if those hold many names or slugs.
func (ps *patternSet) generalise(p *pattern) *pattern {
	for start := 0; start < len(p.shape); start = segmentEnd(p.shape, start) {
		end := start
		for end < len(p.shape) && classes[p.shape[end]]&separator == 0 {
			end++
		}
		id, ok := ps.byShape[joinMasks(p.shape[:start]+string(mask)+p.shape[end:])]
		wider := ps.all[id]
		enough := manyWords
		if strings.ContainsRune(p.shape[:start], mask) {
			enough = manyWordsAfterMask
		}
		if !ok || wider == p || wider.unknownWords.atLeast() < enough {
			continue
		}
		isSlug := p.unknownWords != 0 && strings.ContainsRune(p.shape[start:end], mask) && p.events < wider.events
		isRare := p.keys.atLeast() < severalKeys
		if isSlug || isRare {
			return wider
		}
	}
	return p
}

// mayShow reports whether a key holds nothing but what its pattern shows and what the scenario supplied.
func mayShow(key, pattern string, supplied func(string) bool) bool {
	isPrintable := utf8.ValidString(key) && !strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsPrint(r) })
	if len(key) > MaxKey || !isPrintable {
		return false
	}
	literals := strings.Split(pattern, string(mask))
	if len(literals) == 1 {
		return key == pattern
	}
	return masksAreSupplied(key, literals, supplied) || middleIsSupplied(key, literals, supplied)
}

// masksAreSupplied reports whether key is the literals with a supplied key between each pair.
func masksAreSupplied(key string, literals []string, supplied func(string) bool) bool {
	if !strings.HasPrefix(key, literals[0]) {
		return false
	}
	starts := []int{len(literals[0])} // where the next mask may begin
	for _, literal := range literals[1:] {
		var next []int
		for end := range len(key) + 1 {
			fits := func(start int) bool { return start < end && supplied(key[start:end]) }
			if strings.HasPrefix(key[end:], literal) && slices.ContainsFunc(starts, fits) {
				next = append(next, end+len(literal))
			}
		}
		starts = next
	}
	return slices.Contains(starts, len(key))
}

// middleIsSupplied reports whether one supplied key covers all the masks. It may hold separators
// and listed words, as "shoes/42/red" does, and so reach into the literals.
func middleIsSupplied(key string, literals []string, supplied func(string) bool) bool {
	first, last := literals[0], literals[len(literals)-1]
	for start := 0; start <= len(first) && strings.HasPrefix(key, first[:start]); start++ {
		for tail := 0; tail <= len(last) && start+tail < len(key); tail++ {
			if strings.HasSuffix(key, last[len(last)-tail:]) && supplied(key[start:len(key)-tail]) {
				return true
			}
		}
	}
	return false
}
