package sqltext

import (
	"bytes"
	"slices"
	"unicode/utf8"
	"unique"
)

const (
	// maxText is the most normalised text that is built. Of more than shownHead+shownTail bytes the middle
	// is left out, since it is the end that tells apart the queries of an ORM with long lists of columns.
	maxText   = 16 << 10
	shownHead = 400
	shownTail = 600
	ellipsis  = " ..."

	// counterDigits is how many digits in a row make part of a name a counter, as in tmp_48213.
	counterDigits = 4
)

// A normalizer builds a statement's text from its tokens.
type normalizer struct {
	text   []byte
	groups []group // the brackets that are open, after one for the statement itself
	spaced bool    // white space came before the next token
	isCut  bool    // the rest of this statement is left out
	hidden bool    // and so is the rest of the query
}

// A group is the inside of a pair of brackets.
type group struct {
	isList bool // of IN or ARRAY, whose length varies from call to call
	comma  int  // where its last comma is in the text, or 0
}

func (n *normalizer) reset() {
	*n = normalizer{text: n.text[:0], groups: n.groups[:0], hidden: n.hidden}
}

func (n *normalizer) space()    { n.spaced = true }
func (n *normalizer) cut()      { n.isCut = true }
func (n *normalizer) hideRest() { n.isCut, n.hidden = true, true }

// accepts reports whether another token is to be added.
func (n *normalizer) accepts() bool {
	if n.hidden || len(n.text) > maxText {
		n.isCut = true
	}
	return !n.isCut
}

// separate adds the space before a token. Around commas and brackets it does not depend on the original.
func (n *normalizer) separate() {
	if len(n.text) > 0 {
		last := n.text[len(n.text)-1]
		if last == ',' || n.spaced && last != '(' && last != '[' {
			n.text = append(n.text, ' ')
		}
	}
	n.spaced = false
}

// word adds a keyword or a name, in its quotes if quote is not 0.
func (n *normalizer) word(word []byte, quote byte) {
	if !n.accepts() {
		return
	}
	n.separate()
	if quote != 0 {
		n.text = append(n.text, quote)
	}
	digits := 0
	for _, c := range word {
		digits++
		if !isDigit(c) {
			digits = 0
		}
		switch {
		case digits < counterDigits:
			n.text = append(n.text, max(c, ' ')) // no control characters
		case digits == counterDigits:
			n.text = append(n.text[:len(n.text)-(counterDigits-1)], '?')
		}
	}
	if quote != 0 {
		n.text = append(n.text, quote)
	}
}

// value adds a literal or a parameter. A sign is part of it, and strings side by side are one.
func (n *normalizer) value() {
	if !n.accepts() {
		return
	}
	if before, signed := bytes.CutSuffix(n.text, []byte("-")); signed && endsWithOneOf(before, "([,=<>+*/") {
		n.text[len(before)], n.spaced = '?', false
		return
	}
	if !endsWithOneOf(n.text, "?") {
		n.separate()
		n.text = append(n.text, '?')
	}
	n.spaced = false
}

func endsWithOneOf(text []byte, symbols string) bool {
	text = bytes.TrimSuffix(text, []byte(" "))
	return len(text) > 0 && bytes.ContainsAny(text[len(text)-1:], symbols)
}

func (n *normalizer) symbol(c byte, opensList bool) {
	if !n.accepts() {
		return
	}
	if len(n.groups) == 0 {
		n.groups = append(n.groups, group{})
	}
	inner := &n.groups[len(n.groups)-1]
	closes := (c == ')' || c == ']') && len(n.groups) > 1
	if c != ',' && !closes {
		n.separate()
		n.text = append(n.text, c)
		if c == '(' || c == '[' {
			n.groups = append(n.groups, group{isList: opensList})
		}
		return
	}

	if inner.isList {
		n.dropRepeat(inner, "")
	}
	n.text, n.spaced = append(n.text, c), false
	if !closes {
		inner.comma = len(n.text) - 1
		return
	}
	n.groups = n.groups[:len(n.groups)-1]
	n.dropRepeat(&n.groups[len(n.groups)-1], "(") // a row of VALUES
}

// dropRepeat removes what follows a group's last comma, if it has the prefix and repeats what precedes the comma.
func (n *normalizer) dropRepeat(g *group, prefix string) {
	if g.comma == 0 {
		return
	}
	before := n.text[:g.comma]
	item := bytes.TrimPrefix(n.text[g.comma:], []byte(", "))
	if bytes.HasPrefix(item, []byte(prefix)) && bytes.HasSuffix(before, item) {
		n.text, g.comma = before, 0
	}
}

func (n *normalizer) result() unique.Handle[string] {
	text := n.text
	if len(text) > shownHead+shownTail {
		text = slices.Concat(text[:shownHead], []byte(ellipsis+" "), text[len(text)-shownTail:])
	}
	if n.isCut {
		text = bytes.TrimSpace(append(text, ellipsis...))
	}
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("?"))
	}
	return unique.Make(string(text))
}
