package loadgen

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
)

const keyMark = "{key}"

// A template is text with places for a request's key.
type template []piece

// A piece is some text and then, unless escape is nil, the key.
type piece struct {
	text   string
	escape func(key string) string
}

func (t template) append(b []byte, r *Request) []byte {
	for _, p := range t {
		b = append(b, p.text...)
		switch {
		case p.escape == nil:
		case r.Key == "":
			b = strconv.AppendInt(b, r.ID, 10)
		default:
			b = append(b, p.escape(r.Key)...)
		}
	}
	return b
}

// with adds text, in which each {key} is to be escaped so.
func (t template) with(text string, escape func(string) string) template {
	for text != "" {
		before, after, found := strings.Cut(text, keyMark)
		t, text = t.withText(before), after
		if found {
			t[len(t)-1].escape = escape
		}
	}
	return t
}

// withText adds text as it is.
func (t template) withText(text string) template {
	if last := len(t) - 1; last >= 0 && t[last].escape == nil {
		t[last].text += text
		return t
	}
	return append(t, piece{text: text})
}

func plainTemplate(text string) template { return template(nil).with(text, verbatim) }

func verbatim(key string) string { return key }

// escapeSegment keeps a key within one segment of a path.
func escapeSegment(key string) string {
	if key == "." || key == ".." {
		return strings.Repeat("%2E", len(key))
	}
	return url.PathEscape(key)
}

// escapeTarget is for text that is already a path and query. It encodes only
// what cannot stand in a request line.
func escapeTarget(text string) string {
	return percentEncode(text, func(c byte) bool { return c <= ' ' || c >= 0x7f || c == '#' })
}

// escapeHeader keeps a key within one header.
func escapeHeader(key string) string {
	return percentEncode(key, func(c byte) bool { return c < ' ' || c == 0x7f })
}

func percentEncode(text string, unsafe func(byte) bool) string {
	const hex = "0123456789ABCDEF"
	var encoded []byte
	done := 0
	for i := range len(text) {
		if c := text[i]; unsafe(c) {
			encoded = append(append(encoded, text[done:i]...), '%', hex[c>>4], hex[c&15])
			done = i + 1
		}
	}
	if done == 0 {
		return text
	}
	return string(encoded) + text[done:]
}

// escapeJSON is for a key within a JSON string.
func escapeJSON(key string) string {
	quoted, _ := json.Marshal(key) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

// escapeJSONValue is for a key that stands outside any JSON string. It is a
// number if it reads as one, and otherwise a string.
func escapeJSONValue(key string) string {
	if number, err := json.Marshal(json.Number(key)); err == nil {
		return string(number)
	}
	return `"` + escapeJSON(key) + `"`
}

// jsonTemplate tells the keys inside strings from those outside.
func jsonTemplate(body string) (t template) {
	inside, outside, from := escapeJSON, escapeJSONValue, 0
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '\\':
			i++
		case '"':
			t = t.with(body[from:i], outside)
			inside, outside, from = outside, inside, i
		}
	}
	return t.with(body[from:], outside)
}
