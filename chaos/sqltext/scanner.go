package sqltext

import (
	"bytes"
	"hash/maphash"
)

// MaxStatements is the most statements that one query may hold.
const MaxStatements = 1 << 14

// maxWord is the most bytes that are kept of a name. Neither server allows more than 64 characters.
const maxWord = 128

var seed = maphash.MakeSeed()

// NewHash returns a hash whose sums can be compared with those of any other from NewHash.
func NewHash() *maphash.Hash {
	var hash maphash.Hash
	hash.SetSeed(seed)
	return &hash
}

// A state is what the last byte was part of.
type state uint8

const (
	betweenTokens state = iota
	inWord
	inNumber
	inQuotedName
	inString
	afterDash      // which may start a comment
	afterTwoDashes // which start one in MySQL only if a space follows
	afterSlash
	inLineComment
	inBlockComment
	inDollarTag // PostgreSQL's $tag$, or $1
	inDollarString
)

// A Scanner splits a connection's queries into statements. It never looks ahead, so
// its result does not depend on how a query is divided among calls of Write.
type Scanner struct {
	// BackslashEscapes says whether a backslash escapes the next character of an ordinary string.
	BackslashEscapes bool

	dialect  Dialect
	state    state
	previous byte
	word     []byte // the name or dollar tag being read
	quoting
	comment blockComment

	hash       *maphash.Hash
	text       normalizer
	class      classifier
	statements []Statement
	overflowed bool
}

// NewScanner returns a Scanner with the dialect's default settings.
func NewScanner(dialect Dialect) *Scanner {
	s := &Scanner{dialect: dialect, BackslashEscapes: dialect == MySQL, hash: NewHash()}
	s.startStatement()
	return s
}

// Write reads the next piece of a query.
func (s *Scanner) Write(piece []byte) {
	for len(piece) > 0 {
		if n := s.plainRun(piece); n > 0 {
			_, _ = s.hash.Write(piece[:n]) // a hash never fails
			s.previous, piece = piece[n-1], piece[n:]
			continue
		}
		c := piece[0]
		inComment := s.state == inLineComment || s.state == inBlockComment
		s.scan(c)
		if !inComment && (s.class.tokens > 0 || s.state == inWord) { // nothing before the first word
			_ = s.hash.WriteByte(c)
		}
		s.previous, piece = c, piece[1:]
	}
}

// Finish ends a query and returns its statements, which are valid until the next Write.
// There is at least one. It reports false if there were more than MaxStatements.
func (s *Scanner) Finish() (statements []Statement, ok bool) {
	if s.state == inWord {
		s.endWord()
	}
	s.endStatement()
	if len(s.statements) == 0 {
		s.statements = append(s.statements, Empty)
	}
	statements, ok = s.statements, !s.overflowed
	s.state, s.previous, s.quoting = betweenTokens, 0, quoting{}
	s.statements, s.overflowed, s.text.hidden = s.statements[:0], false, false
	return statements, ok
}

func (s *Scanner) scan(c byte) {
	switch s.state {
	case betweenTokens:
		s.startToken(c)
	case inWord:
		s.scanWord(c)
	case inNumber:
		if c == '$' || !isWordByte(c) && c != '.' {
			s.startToken(c)
		}
	case inQuotedName:
		s.scanQuotedName(c)
	case inString:
		s.scanString(c)
	case afterDash, afterTwoDashes, afterSlash:
		s.scanCommentStart(c)
	case inLineComment:
		if c == '\n' || c == '\r' && s.dialect == PostgreSQL {
			s.state = betweenTokens
		}
	case inBlockComment:
		s.scanBlockComment(c)
	case inDollarTag:
		s.scanDollarTag(c)
	case inDollarString:
		s.scanDollarString(c)
	}
}

func (s *Scanner) startToken(c byte) {
	s.state = betweenTokens
	isMySQL := s.dialect == MySQL
	switch {
	case c <= ' ':
		s.text.space()
	case isDigit(c):
		s.state = inNumber
		s.addValue()
	case c == '$' && !isMySQL:
		s.state, s.word = inDollarTag, append(s.word[:0], c)
		s.addValue()
	case isWordByte(c):
		s.state, s.word = inWord, append(s.word[:0], c)
	case c == '\'', c == '"' && isMySQL:
		s.startString(c, s.BackslashEscapes)
	case c == '"', c == '`' && isMySQL:
		s.state, s.quote, s.word = inQuotedName, c, s.word[:0]
	case c == '?' && isMySQL:
		s.class.placeholders++
		s.addValue()
	case c == '#' && isMySQL:
		s.startComment(inLineComment)
	case c == '-':
		s.state = afterDash
	case c == '/':
		s.state = afterSlash
	case c == ';' && s.class.canEnd():
		s.endStatement()
	default:
		s.addSymbol(c)
	}
}

func (s *Scanner) scanWord(c byte) {
	switch {
	case isWordByte(c):
		s.extendWord(c)
	case c == '\'' && isStringPrefix(s.word):
		s.startString(c, s.BackslashEscapes || s.dialect == PostgreSQL && bytes.EqualFold(s.word, []byte("e")))
	default:
		s.endWord()
		s.startToken(c)
	}
}

func (s *Scanner) extendWord(c byte) {
	if len(s.word) < maxWord {
		s.word = append(s.word, c)
	}
}

func (s *Scanner) endWord() {
	var buffer [maxWord]byte
	lower := appendLower(buffer[:0], s.word)
	if s.class.isConstant(lower) {
		s.addValue()
		return
	}
	if s.class.endsSettings(lower) {
		s.startStatement()
		return
	}
	s.class.word(lower)
	if s.class.showsWord(lower) {
		s.text.word(s.word, 0)
	} else {
		s.text.cut()
	}
}

func (s *Scanner) addValue() {
	s.class.value()
	s.cutUnlessQuery()
	s.text.value()
}

func (s *Scanner) addSymbol(c byte) {
	opensList := c == '[' || c == '(' && s.class.last == afterIn
	s.class.symbol(c)
	s.cutUnlessQuery()
	s.text.symbol(c, opensList)
}

func (s *Scanner) cutUnlessQuery() {
	if !s.class.showsAll() {
		s.text.cut()
	}
}

func (s *Scanner) endStatement() {
	switch {
	case s.class.tokens == 0:
	case len(s.statements) == MaxStatements:
		s.overflowed = true
	default:
		kind, purpose := s.class.result()
		s.statements = append(s.statements, Statement{
			Text: s.text.result(), Kind: kind, Purpose: purpose, Hash: s.hash.Sum64(),
			Placeholders: s.class.placeholders, IsCall: s.class.verb == verbCall,
		})
	}
	s.startStatement()
}

func (s *Scanner) startStatement() {
	s.hash.Reset()
	s.text.reset()
	s.class = classifier{dialect: s.dialect}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c == '$' || c >= 0x80 || isDigit(c)
}

func appendLower(to, word []byte) []byte {
	for _, c := range word {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		to = append(to, c)
	}
	return to
}
