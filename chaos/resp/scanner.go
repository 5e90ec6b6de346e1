package resp

// maxDepth is the deepest nesting of a reply that is followed.
const maxDepth = 1024

// streamed stands for the length of an aggregate that ends with a mark of its own.
const streamed = -1

// A token is what a scanner has just read.
type token uint8

const (
	nothing   token = iota // not enough bytes yet, or bytes that say nothing
	opened                 // the header of an aggregate
	closed                 // the end of a value, of any type
	malformed              // not RESP; the scanner cannot go on
)

// A value describes a reply, or a part of one.
type value struct {
	kind   byte   // its first byte, such as '$'
	depth  int    // 0 for a whole reply, 1 for its elements, and so on
	null   bool   // in any of the three spellings
	length int64  // of an aggregate: its elements, or streamed in its header
	size   int64  // the bytes of all the strings in it
	text   []byte // the start of a string, or the digits of a number; valid until the next token
}

func (v *value) isError() bool { return v.kind == '-' || v.kind == '!' }

func (v *value) is(status string) bool { return v.kind == '+' && string(v.text) == status }

// A scanner reads RESP2 and RESP3 replies from chunks that may end anywhere. It keeps no value.
//
// Attributes, and pushes in the middle of a reply, are not elements of what surrounds them. They
// are passed over without a token.
type scanner struct {
	value value // of the last token

	lines    lineReader
	bulk     bulkReader
	inPieces bool // within a string that is sent in pieces, after "$?"
	open     []aggregate
	asides   int // how many of open are being passed over
}

// An aggregate is an array, map, set, push or attribute whose elements are being read.
type aggregate struct {
	kind         byte
	aside        bool
	length, read int64
	size         int64
}

// beforeValue reports whether the next byte begins a value, at a depth of len(s.open).
func (s *scanner) beforeValue() bool {
	return s.bulk.left == 0 && len(s.lines.partial) == 0 && !s.inPieces && s.asides == 0 && !s.filled()
}

// filled reports whether the innermost aggregate has all its elements, so that next needs no bytes.
func (s *scanner) filled() bool {
	n := len(s.open)
	return n > 0 && s.open[n-1].read == s.open[n-1].length
}

// next reads at most one token.
func (s *scanner) next(c *cursor) token {
	if s.filled() {
		return s.closeAggregate()
	}
	if s.bulk.left > 0 {
		return s.readBulk(c)
	}
	line, complete := s.lines.next(c)
	switch {
	case !complete:
		return nothing
	case len(line) == 0:
		return malformed
	case s.inPieces:
		return s.beginPiece(line)
	}
	kind, text := line[0], line[1:]
	s.value = value{kind: kind}
	switch kind {
	case '$', '=', '!':
		return s.beginBulk(c, text)
	case '+', '-', ':', ',', '(', '#', '_':
		s.value.text, s.value.size, s.value.null = text, int64(len(text)), kind == '_'
		return s.closeValue()
	case '*', '~', '%', '>', '|':
		return s.openAggregate(kind, text)
	case '.':
		if n := len(s.open); n > 0 && s.open[n-1].length == streamed {
			return s.closeAggregate()
		}
	}
	return malformed
}

func (s *scanner) beginBulk(c *cursor, length []byte) token {
	size, ok := parseInt(length)
	switch {
	case ok && size >= 0:
		s.bulk.begin(size)
		return s.readBulk(c)
	case ok && size == -1:
		s.value.null = true
		return s.closeValue()
	case string(length) == "?":
		s.inPieces = true
		return nothing
	}
	return malformed
}

func (s *scanner) beginPiece(line []byte) token {
	size, ok := parseInt(line[1:])
	switch {
	case line[0] != ';' || !ok || size < 0:
		return malformed
	case size == 0:
		s.inPieces = false
		return s.closeValue()
	}
	s.bulk.begin(size)
	return nothing
}

func (s *scanner) readBulk(c *cursor) token {
	s.value.size += int64(len(s.bulk.read(c)))
	if s.bulk.left > 0 || s.inPieces {
		return nothing
	}
	s.value.text = s.bulk.start
	return s.closeValue()
}

func (s *scanner) openAggregate(kind byte, header []byte) token {
	length, ok := parseInt(header)
	switch {
	case len(s.open) == maxDepth:
		return malformed
	case string(header) == "?":
		length = streamed
	case !ok || length < -1:
		return malformed
	case length == -1:
		s.value.null = true
		return s.closeValue()
	case kind == '%' || kind == '|':
		length *= 2
	}
	aside := kind == '|' || kind == '>' && len(s.open) > 0
	if aside {
		s.asides++
	}
	s.value.depth, s.value.length = len(s.open), length
	s.open = append(s.open, aggregate{kind: kind, aside: aside, length: length})
	return s.unlessAside(opened)
}

func (s *scanner) closeAggregate() token {
	last := s.open[len(s.open)-1]
	s.open = s.open[:len(s.open)-1]
	if last.aside {
		s.asides--
		return nothing
	}
	s.value = value{kind: last.kind, length: last.read, size: last.size}
	return s.closeValue()
}

// closeValue counts s.value as an element of the aggregate around it.
func (s *scanner) closeValue() token {
	s.value.depth = len(s.open)
	if s.value.depth > 0 {
		parent := &s.open[s.value.depth-1]
		parent.read++
		parent.size += s.value.size
	}
	return s.unlessAside(closed)
}

func (s *scanner) unlessAside(t token) token {
	if s.asides > 0 {
		return nothing
	}
	return t
}

// startsReply reports whether a reply can begin with this byte.
func startsReply(b byte) bool {
	switch b {
	case '$', '+', '-', ':', '*', '_', '%', '>', '~', '=', '!', ',', '(', '#', '|':
		return true
	}
	return false
}
