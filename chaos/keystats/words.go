package keystats

import (
	_ "embed"
	"regexp"
	"strings"
	"unicode"
)

//go:embed words.txt
var wordList string

const (
	longestWord     = 32
	shortestInPair  = 3 // letters in each half of a compound, so that random letters seldom make one
	longestOwnWord  = 8
	mostOwnWords    = 8
	vocabularySlots = 1 << 13
)

// A wordHash identifies a word, whatever its case. It is the FNV-1a hash of the word in lower case.
type wordHash uint64

const emptyWord wordHash = 14695981039346656037

func (h wordHash) with(letter byte) wordHash { return (h ^ wordHash(letter|0x20)) * 1099511628211 }

func hashWord(word []byte) wordHash {
	h := emptyWord
	for _, letter := range word {
		h = h.with(letter)
	}
	return h
}

// A vocabulary is a set of words. It is not a map, because every part of a new key is looked up in it.
type vocabulary [vocabularySlots]wordHash

var listed = readVocabulary(wordList)

func readVocabulary(text string) *vocabulary {
	v := new(vocabulary)
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		for _, word := range strings.Fields(line) {
			h := hashWord([]byte(word))
			*v.slot(h) = h
			if len(word) >= shortestInPair {
				*v.slot(h.with('s')) = h.with('s')
			}
		}
	}
	return v
}

// slot returns where h is, or where it belongs.
func (v *vocabulary) slot(h wordHash) *wordHash {
	i := h % vocabularySlots
	for v[i] != h && v[i] != 0 {
		i = (i + 1) % vocabularySlots
	}
	return &v[i]
}

func (v *vocabulary) has(h wordHash) bool { return *v.slot(h) == h }

// split returns the length of the first word of a compound, or 0 if word is not one.
// A compound is two words, as in "usercart", or more in camel case.
func (v *vocabulary) split(word []byte) int {
	head := emptyWord
	for i := 1; i <= len(word)-shortestInPair; i++ {
		head = head.with(word[i-1])
		if i < shortestInPair || !v.has(head) {
			continue
		}
		isHump := word[i-1] >= 'a' && word[i] < 'a'
		if v.has(hashWord(word[i:])) || isHump && v.split(word[i:]) > 0 {
			return i
		}
	}
	return 0
}

// looksLikeWord reports whether letters that are not listed could be the name of a service or of a table.
func looksLikeWord(letters []byte) bool {
	if len(letters) < 2 || len(letters) > longestOwnWord {
		return false
	}
	consonants, rare := 0, 0
	for _, letter := range letters {
		consonants++
		switch letter {
		case 'a', 'e', 'i', 'o', 'u', 'y':
			consonants = 0
		case 'j', 'q', 'x', 'z':
			rare++
		}
		if letter < 'a' || consonants > 3 || rare > 1 {
			return false
		}
	}
	return true
}

// wordsOf returns the words of a text in lower case, with camel case and listed compounds taken apart.
func wordsOf(text string) (words []string) {
	isBreak := func(r rune) bool { return !unicode.IsLetter(r) }
	for word := range strings.FieldsFuncSeq(humps.ReplaceAllString(text, "$1 $2"), isBreak) {
		word = strings.ToLower(word)
		if end := listed.split([]byte(word)); end > 0 && !listed.has(hashWord([]byte(word))) {
			words, word = append(words, word[:end]), word[end:]
		}
		words = append(words, word)
	}
	return words
}

var humps = regexp.MustCompile(`([a-z])([A-Z])`)

// WordsOfURL returns the words of a URL's path, with and without a final s. A scenario that holds
// the URL supplies them, so a result may name a kind of key by them.
func WordsOfURL(url string) (words []string) {
	_, afterScheme, _ := strings.Cut(url, "://")
	_, path, _ := strings.Cut(afterScheme, "/")
	path, _, _ = strings.Cut(path, "?")
	for _, word := range wordsOf(path) {
		words = append(words, word, strings.TrimSuffix(word, "s"))
	}
	return words
}
