package resp

import "bytes"

// maxLine is how much of a line is kept when it comes in pieces. Only errors, statuses and inline
// commands can be longer, and their start says all that is needed.
const maxLine = 1024

// A cursor is a place in a chunk.
type cursor struct {
	chunk []byte
	at    int
}

func (c *cursor) done() bool { return c.at == len(c.chunk) }

// take consumes n bytes, or as many as are left.
func (c *cursor) take(n int64) []byte {
	start := c.at
	c.at += int(min(n, int64(len(c.chunk)-start)))
	return c.chunk[start:c.at]
}

// A lineReader puts together lines that are split between chunks.
type lineReader struct{ partial []byte }

// next returns up to maxLine bytes of the next line, without its end, or false if the chunk ends first.
// The line is valid until the next call.
func (r *lineReader) next(c *cursor) (line []byte, complete bool) {
	line = c.chunk[c.at:]
	end := bytes.IndexByte(line, '\n')
	if end < 0 {
		c.at = len(c.chunk)
		r.partial = appendUpTo(r.partial, line, maxLine)
		return nil, false
	}
	c.at += end + 1
	line = line[:min(end, maxLine)]
	if len(r.partial) > 0 {
		line = appendUpTo(r.partial, line, maxLine)
		r.partial = line[:0]
	}
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	return line, true
}

// appendUpTo appends as much of more as keeps b within the limit.
func appendUpTo(b, more []byte, limit int) []byte {
	return append(b, more[:min(len(more), limit-len(b))]...)
}

// parseInt reads a decimal integer of at most 18 digits, so that sums of a few cannot overflow.
// Unlike strconv, it does not allocate when it fails.
func parseInt(digits []byte) (n int64, ok bool) {
	negative := len(digits) > 0 && digits[0] == '-'
	if negative {
		digits = digits[1:]
	}
	if len(digits) == 0 || len(digits) > 18 {
		return 0, false
	}
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = n*10 + int64(digit-'0')
	}
	if negative {
		return -n, true
	}
	return n, true
}

// A bulkReader passes over a string of known length and the CRLF after it, and keeps only its start.
type bulkReader struct {
	size int64
	left int64 // of the string and its CRLF; 0 between strings
	// start is the first maxWord bytes, once the string is complete. It is valid until the next call.
	start  []byte
	copied []byte // holds start for a string that is split between chunks
}

// maxWord is how much of a bulk string is kept.
const maxWord = 256

func (r *bulkReader) begin(size int64) {
	r.size, r.left, r.copied = size, size+2, r.copied[:0]
}

// read returns the part of the string that is in the chunk. The string is complete when left is 0.
func (r *bulkReader) read(c *cursor) (part []byte) {
	before := r.left
	part = c.take(before)
	r.left -= int64(len(part))
	part = part[:min(int64(len(part)), max(before-2, 0))]
	if before == r.size+2 && r.left == 0 {
		r.start = part[:min(len(part), maxWord)]
		return part
	}
	r.copied = appendUpTo(r.copied, part, maxWord)
	r.start = r.copied
	return part
}
