package sqltext

import "bytes"

// quoting is the state of the string or quoted name being read, or of the last one.
type quoting struct {
	quote   byte
	escapes bool // a backslash escapes the next byte
	escaped bool // the last byte was such a backslash
	matched int  // how much of a closing $tag$ has been read
}

// isStringPrefix reports whether a word before a quote is part of the literal, as in x'ff', E'\n' and _utf8'a'.
func isStringPrefix(word []byte) bool { return len(word) == 1 || word[0] == '_' }

func (s *Scanner) startString(quote byte, escapes bool) {
	isDoubledQuote := s.previous == quote && s.quote == quote
	if !isDoubledQuote {
		s.quoting = quoting{quote: quote, escapes: escapes}
	}
	s.state = inString
	s.addValue()
}

// plainRun returns how many bytes at the start of a piece cannot end the string being read.
func (s *Scanner) plainRun(piece []byte) int {
	switch {
	case s.state == inString && !s.escaped:
		for i, c := range piece {
			if c == s.quote || c == '\\' {
				return i
			}
		}
		return len(piece)
	case s.state == inDollarString && s.matched == 0:
		before, _, _ := bytes.Cut(piece, []byte("$"))
		return len(before)
	}
	return 0
}

func (s *Scanner) scanString(c byte) {
	if c == s.quote && s.previous == '\\' {
		// Counting backslashes would not settle it: in GBK and Shift JIS, one may be half of a character.
		s.text.hideRest()
	}
	switch {
	case s.escaped:
		s.escaped = false
	case c == '\\':
		s.escaped = s.escapes
	case c == s.quote:
		s.state = betweenTokens
	}
}

func (s *Scanner) scanQuotedName(c byte) {
	if c != s.quote {
		s.extendWord(c)
		return
	}
	s.state = betweenTokens
	var buffer [maxWord]byte
	s.class.name(appendLower(buffer[:0], s.word))
	s.cutUnlessQuery()
	s.text.word(s.word, c)
}

func (s *Scanner) scanDollarTag(c byte) {
	switch {
	case c == '$':
		if len(s.word) == maxWord { // the tag was not kept whole, so its end cannot be found
			s.text.hideRest()
		}
		s.state, s.word, s.matched = inDollarString, append(s.word, c), 0
	case isDigit(c) && len(s.word) == 1:
		s.state = inNumber
	case isWordByte(c):
		s.extendWord(c)
	default:
		s.startToken(c)
	}
}

func (s *Scanner) scanDollarString(c byte) {
	switch c {
	case s.word[s.matched]:
		s.matched++
	case '$':
		s.matched = 1
	default:
		s.matched = 0
	}
	if s.matched == len(s.word) {
		s.state = betweenTokens
	}
}
