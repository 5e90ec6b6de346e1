package sqltext

// blockComment is the state of the /* comment */ being read.
type blockComment struct {
	depth  int  // PostgreSQL's comments nest
	length int  // so far
	last   byte // or 0 if that byte completed a /* or */
	// isCode marks MySQL's /*! ... */, /*M! ... */ and /*+ ... */, which some servers read as SQL.
	isCode bool
}

func (s *Scanner) startComment(kind state) {
	s.state, s.comment = kind, blockComment{depth: 1}
	s.text.space()
}

func (s *Scanner) scanCommentStart(c byte) {
	switch {
	case s.state == afterSlash && c == '*':
		s.startComment(inBlockComment)
	case s.state == afterSlash:
		s.addSymbol('/')
		s.startToken(c)
	case s.state == afterDash && c == '-' && s.dialect == PostgreSQL:
		s.startComment(inLineComment)
	case s.state == afterDash && c == '-':
		s.state = afterTwoDashes
	case s.state == afterDash:
		s.addSymbol('-')
		s.startToken(c)
	case c <= ' ' || c == 0x7f:
		s.startComment(inLineComment)
		s.scan(c)
	default: // the first dash is a minus, and the second may yet start a comment
		s.addSymbol('-')
		s.state = afterDash
		s.scan(c)
	}
}

func (s *Scanner) scanBlockComment(c byte) {
	comment := &s.comment
	opens := comment.last == '/' && c == '*'
	closes := comment.last == '*' && c == '/'
	comment.length++
	comment.last = c
	if s.dialect == MySQL && comment.length <= len("M!") && (c == '!' || c == '+') {
		comment.isCode = true
	}
	switch {
	case closes:
		comment.depth--
		comment.last = 0
	case opens && s.dialect == PostgreSQL:
		comment.depth++
		comment.last = 0
	case comment.isCode && (opens || c == '\'' || c == '"' || c == '`' || c == '#' || c == '-'):
		s.text.hideRest() // the next */ may be inside a string or another comment
	}
	if comment.depth == 0 {
		s.state = betweenTokens
	}
}
