package http1

import (
	"bytes"
	"encoding/binary"
	"net/textproto"
	"strconv"
	"strings"
)

// A field is a header that the driver needs. It checks the others, and keeps nothing of them.
type field uint8

const (
	contentLength field = iota
	transferEncoding
	contentEncoding
	connection
	otherField
	noField // none has come yet
)

var fieldNames = [otherField]string{"content-length", "transfer-encoding", "content-encoding", "connection"}

// The lengths of a body that has no Content-Length.
const (
	chunkedLength = -1
	unknownLength = -2
)

// A head is what a parser keeps of a reply's status line and headers.
type head struct {
	status int
	http11 bool
	// values joins those of a repeated header with commas, which makes a repeated length invalid, as it should be.
	values      [otherField][]byte
	seen        [otherField]bool
	lastField   field // which a folded line continues
	spaceInName bool  // tolerated, but the connection is not trusted afterwards
}

// parseStatusLine starts a head afresh, from a line such as "HTTP/1.1 200 OK".
func (h *head) parseStatusLine(line []byte) error {
	const versionLength, codeLength = len("HTTP/1.1 "), len("200")
	if len(line) < versionLength {
		return errNotHTTP
	}
	version, rest := line[:versionLength], bytes.TrimLeft(line[versionLength:], " ")
	isVersion := string(version[:5]) == "HTTP/" && isDigit(version[5]) && version[6] == '.' && isDigit(version[7])
	hasCode := len(rest) == codeLength || len(rest) > codeLength && rest[codeLength] == ' '
	if !isVersion || version[8] != ' ' || !hasCode {
		return errNotHTTP
	}
	status, err := strconv.Atoi(string(rest[:codeLength]))
	if err != nil || status < 100 {
		return errNotHTTP
	}
	h.reset()
	h.status, h.http11 = status, string(version) == "HTTP/1.1 "
	return nil
}

// reset forgets the fields, and keeps their buffers.
func (h *head) reset() {
	h.lastField, h.spaceInName = noField, false
	for f := range otherField {
		h.forget(f)
	}
}

func (h *head) forget(f field) { h.values[f], h.seen[f] = h.values[f][:0], false }

// parseField takes a line of the headers that is not empty.
func (h *head) parseField(line []byte) error {
	folded := line[0] == ' ' || line[0] == '\t'
	if hasControl(line) || folded && h.lastField == noField {
		return errNotHTTP
	}
	if folded {
		h.addValue(' ', line)
		return nil
	}
	// Sloppy servers put spaces in a name, or between it and the colon.
	colon, nameEnd := 0, 0
	for ; colon < len(line) && line[colon] != ':'; colon++ {
		switch c := line[colon]; {
		case isTokenByte[c] && nameEnd == colon:
			nameEnd++
		case isTokenByte[c]:
			nameEnd, h.spaceInName = colon+1, true
		case c != ' ':
			return errNotHTTP
		}
	}
	if colon == 0 || colon == len(line) {
		return errNotHTTP
	}
	h.lastField = fieldNamed(line[:nameEnd])
	if h.lastField == contentEncoding {
		h.forget(contentEncoding) // the last one counts
	}
	h.addValue(',', line[colon+1:])
	return nil
}

// addValue adds to the value of the last field, after a separator if it has one already.
func (h *head) addValue(separator byte, value []byte) {
	f := h.lastField
	if f == otherField {
		return
	}
	if h.seen[f] {
		h.values[f] = append(h.values[f], separator)
	}
	h.values[f], h.seen[f] = append(h.values[f], textproto.TrimBytes(value)...), true
}

// bodyLength is the Content-Length, or else chunkedLength or unknownLength.
func (h *head) bodyLength() (int, error) {
	length := unknownLength
	if h.seen[contentLength] {
		n, err := strconv.ParseUint(string(textproto.TrimBytes(h.values[contentLength])), 10, strconv.IntSize-1)
		if err != nil {
			return 0, errNotHTTP
		}
		length = int(n)
	}
	if !h.seen[transferEncoding] || !h.http11 {
		return length, nil
	}
	if !equalsLower(textproto.TrimBytes(h.values[transferEncoding]), "chunked") {
		return 0, errNotHTTP
	}
	return chunkedLength, nil
}

// closes reports whether the head says that the connection ends after this reply.
func (h *head) closes() bool {
	keepAlive := h.http11
	for option := range bytes.SplitSeq(h.values[connection], []byte(",")) {
		option = textproto.TrimBytes(option)
		if equalsLower(option, "close") {
			return true
		}
		keepAlive = keepAlive || equalsLower(option, "keep-alive")
	}
	return !keepAlive || h.spaceInName
}

func fieldNamed(name []byte) field {
	for f := range otherField {
		if equalsLower(name, fieldNames[f]) {
			return f
		}
	}
	return otherField
}

// equalsLower compares text that holds no control character with a word of small letters and hyphens, ignoring case.
func equalsLower(text []byte, word string) bool {
	if len(text) != len(word) {
		return false
	}
	const smallLetterBit = 0x20
	for i, c := range text {
		if c|smallLetterBit != word[i] {
			return false
		}
	}
	return true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// isTokenByte marks the bytes that may be in a header's name (RFC 9110, section 5.6.2).
var isTokenByte = func() (table [256]bool) {
	for c := byte('!'); c <= '~'; c++ {
		table[c] = !strings.ContainsRune(`"(),/:;<=>?@[\]{}`, rune(c))
	}
	return table
}()

// hasControl reports whether a line holds a control character other than a tab. This is the only pass over every
// byte of a head, so it skips eight at a time while they are all printable ASCII.
func hasControl(line []byte) bool {
	const eachByte, del = 0x0101010101010101, 0x7f
	for len(line) >= 8 {
		word := binary.LittleEndian.Uint64(line)
		// A byte's top bit is set by the subtraction if it is below a space, and by the addition if it is DEL.
		if ((word-' '*eachByte)|(word+eachByte)|word)&(0x80*eachByte) != 0 {
			break
		}
		line = line[8:]
	}
	for _, c := range line {
		if c < ' ' && c != '\t' || c == del {
			return true
		}
	}
	return false
}
