package keystats

import (
	"cmp"
	_ "embed"
	"strings"

	"github.com/cachedrill/cachedrill/record"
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

// useWords are the words that say what a key is for.
var useWords = map[string]record.KeyUse{
	"lock": record.UseLock, "mutex": record.UseLock, "lease": record.UseLock, "semaphore": record.UseLock,
	"redlock": record.UseLock,

	"session": record.UseSession, "sess": record.UseSession, "mwsession": record.UseSession,

	"ratelimit": record.UseCounter, "ratelimiter": record.UseCounter, "limiter": record.UseCounter,
	"throttle": record.UseCounter, "throttler": record.UseCounter,
}

// wordsOf returns the words of a shape in lower case, with compounds taken apart.
func wordsOf(shape string) (words []string) {
	for word := range strings.FieldsFuncSeq(shape, func(r rune) bool { return classes[byte(r)]&letter == 0 }) {
		for word != "" {
			end := listed.split([]byte(word))
			if end == 0 || listed.has(hashWord([]byte(word))) {
				end = len(word)
			}
			words, word = append(words, strings.ToLower(word[:end])), word[end:]
		}
	}
	return words
}

// useByName returns the use that a shape's words name, or "". A lock on a session is a lock.
func useByName(shape string) record.KeyUse {
	if strings.HasSuffix(shape, "|#|m") { // the mutex of MediaWiki's WANObjectCache
		return record.UseLock
	}
	var named record.KeyUse
	previous := ""
	for _, word := range wordsOf(shape) {
		use := cmp.Or(useWords[word], useWords[strings.TrimSuffix(word, "s")], useWords[previous+word])
		if use != "" && named != record.UseLock {
			named = use
		}
		previous = word
	}
	return named
}
