package keystats

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	severalKeys = 8
	// fewKinds at one place each have a row. Of more, only those with several keys do.
	fewKinds = 3
	// So many unknown words show that a place in a pattern holds names or slugs. After a mask, fewer do.
	manyWords, manyWordsAfterMask = 24, 3
)

// A title is how a pattern is shown. Patterns with the same title share a row.
type title struct {
	text  string // such as "acme:*"
	label string // such as " (kind 2)", which tells it from others of that text
}

func (t title) String() string { return t.text + t.label }

// titles returns the title of each pattern. supplied reports whether the scenario holds a word.
func (ps *patternSet) titles(supplied func(string) bool) []title {
	ownWordKeys := map[string]distinct{}
	for _, p := range ps.all {
		for _, rest := range strings.Split(p.shape, string(ownWordMark))[1:] {
			ownWordKeys[leadingLetters(rest)] |= p.keys
		}
	}

	titles, hidden := make([]title, len(ps.all)), make([]string, len(ps.all))
	rowsOfText := map[string][]string{} // what each hides
	for i, p := range ps.all {
		text, names := ps.describe(p, ownWordKeys)
		titles[i].text, hidden[i] = text, names
		if p.events > 0 && !slices.Contains(rowsOfText[text], names) {
			rowsOfText[text] = append(rowsOfText[text], names)
		}
	}
	labels := map[string][]string{}
	for text, rows := range rowsOfText {
		labels[text] = labelRows(rows, supplied)
	}
	for i, t := range titles {
		if row := slices.Index(rowsOfText[t.text], hidden[i]); row >= 0 {
			titles[i].label = labels[t.text][row]
		}
	}
	return titles
}

// describe returns a pattern's text, and the words that it masks but that earn the pattern a row of its own.
func (ps *patternSet) describe(p *pattern, ownWordKeys map[string]distinct) (text, hidden string) {
	root := p
	for root.parent != nil {
		root = root.parent
	}
	root = ps.generalise(root)
	names := root.deepestKind(p.names).names

	pieces := strings.Split(root.shape, string(ownWordMark))
	for i := 1; i < len(pieces); i++ {
		word := leadingLetters(pieces[i])
		isCommon := ownWordKeys[word].atLeast() >= severalKeys
		if isCommon && !ps.shaper.tooManyOwnWords {
			continue
		}
		pieces[i] = string(mask) + pieces[i][len(word):]
		if isCommon || len(ps.shaper.ownWords) <= fewKinds {
			hidden += word + " "
		}
	}
	return joinMasks(strings.Join(pieces, "")), hidden + strings.Join(names, "")
}

// standsApart reports whether a kind's name looks like the programmer's, and not like data.
func (p *pattern) standsApart() bool {
	return !p.parent.hasTooManyKinds && (len(p.parent.kinds) <= fewKinds || p.keys.atLeast() >= severalKeys)
}

// labelRows labels the rows that have one text, given the words that each hides.
// A label is those of the words that the scenario holds, or else a number.
func labelRows(hidden []string, supplied func(string) bool) []string {
	labels := make([]string, len(hidden))
	for i, words := range hidden {
		shown := slices.DeleteFunc(wordsOf(words), func(word string) bool { return !supplied(word) })
		label := " (" + strings.Join(shown, " ") + ")"
		switch {
		case len(shown) > 0 && !slices.Contains(labels, label):
			labels[i] = label
		case len(hidden) > 1 && words != "":
			labels[i] = fmt.Sprintf(" (kind %d)", i+1)
		}
	}
	return labels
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
		isSlug := p.unknownWords != 0 && strings.ContainsRune(p.shape[start:end], mask) && p.allEvents() < wider.allEvents()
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
