package resp

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

// maxElementDepth is more than any reply that names nodes has.
const maxElementDepth = 8

// An element is one RESP2 or RESP3 value, and its place in a whole reply. The zero value is a missing one.
type element struct {
	kind       byte // the marker that starts it
	start, end int
	text       string    // of a string or a number; empty for a null
	items      []element // of an aggregate; a map's keys and values alternate
}

// parseElement reads the value at start.
func parseElement(reply []byte, start, depth int) (_ element, ok bool) {
	line, _, found := bytes.Cut(reply[start:], []byte("\r\n"))
	if !found || len(line) == 0 || depth > maxElementDepth {
		return element{}, false
	}
	el := element{kind: line[0], start: start, end: start + len(line) + len("\r\n")}
	if strings.IndexByte("+-:_#,(", el.kind) >= 0 {
		el.text = string(line[1:])
		return el, true
	}
	size, err := strconv.Atoi(string(line[1:]))
	if err != nil || size < -1 || size > len(reply)-el.end {
		return element{}, false
	}
	switch el.kind {
	case '$', '=', '!':
		if size < 0 {
			return el, true
		}
		textEnd := el.end + size
		el.text, el.end = string(reply[el.end:textEnd]), textEnd+len("\r\n")
		return el, bytes.HasPrefix(reply[textEnd:], []byte("\r\n"))
	case '%':
		size *= 2
	case '*', '~', '>':
	default:
		return element{}, false
	}
	for range size {
		item, ok := parseElement(reply, el.end, depth+1)
		if !ok {
			return element{}, false
		}
		el.items, el.end = append(el.items, item), item.end
	}
	return el, true
}

// isScalar reports whether it is a string, a whole number or a null.
func (el element) isScalar() bool { return strings.IndexByte("$=+:_", el.kind) >= 0 }

func (el element) item(i int) element {
	if i >= len(el.items) {
		return element{}
	}
	return el.items[i]
}

// field returns a value of a map, which RESP2 sends as a list.
func (el element) field(name string) element {
	for i := 0; i+1 < len(el.items); i += 2 {
		if el.items[i].text == name {
			return el.items[i+1]
		}
	}
	return element{}
}

// lines splits a text, and keeps each line's ending. format is the "txt:" that starts a verbatim string.
func (el element) lines() (format string, lines []string) {
	text := el.text
	if n := len("txt:"); el.kind == '=' && len(text) >= n {
		format, text = text[:n], text[n:]
	}
	return format, strings.SplitAfter(text, "\n")
}

// appendTo encodes a scalar. It keeps its type if that can hold its text.
func (el element) appendTo(b []byte) []byte {
	_, notNumber := strconv.Atoi(el.text)
	switch {
	case el.kind == '+', el.kind == ':' && notNumber == nil:
		return fmt.Appendf(b, "%c%s\r\n", el.kind, el.text)
	case el.kind == '=':
		return fmt.Appendf(b, "=%d\r\n%s\r\n", len(el.text), el.text)
	}
	return fmt.Appendf(b, "$%d\r\n%s\r\n", len(el.text), el.text)
}
