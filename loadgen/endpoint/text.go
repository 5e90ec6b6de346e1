package endpoint

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/internal/percent"
)

// keyMark stands for a request's key in the user's settings.
const keyMark = "{key}"

// A Text is text with places for a request's key. Each place has the escaping that it needs.
type Text []piece

// A piece is some text and then, unless escape is nil, the key.
type piece struct {
	text   string
	escape func(key string) string
}

// Append appends the text to b, with the request's key filled in.
func (t Text) Append(b []byte, r *loadgen.Request) []byte {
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

// WithLiteral adds text as it is. Like append, it may change t.
func (t Text) WithLiteral(text string) Text {
	if last := len(t) - 1; last >= 0 && t[last].escape == nil {
		t[last].text += text
		return t
	}
	return append(t, piece{text: text})
}

// WithText adds another Text. Like append, it may change t.
func (t Text) WithText(other Text) Text {
	for _, p := range other {
		t = t.WithLiteral(p.text)
		t[len(t)-1].escape = p.escape
	}
	return t
}

// newText makes a place of each {key} in text. The key is put through escape there.
func newText(text string, escape func(string) string) (t Text) {
	for text != "" {
		before, after, found := strings.Cut(text, keyMark)
		p := piece{text: before}
		if found {
			p.escape = escape
		}
		t, text = append(t, p), after
	}
	return t
}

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
	return percent.Encode(text, func(c byte) bool { return c <= ' ' || c >= 0x7f || c == '#' })
}

// escapeHeader keeps a key within one header.
func escapeHeader(key string) string {
	return percent.Encode(key, func(c byte) bool { return c < ' ' || c == 0x7f })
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

// jsonText is newText for a JSON body, where a key is escaped one way inside a string and another way outside.
func jsonText(body string) (t Text) {
	escape, escapeAfterQuote := escapeJSONValue, escapeJSON
	from := 0
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '\\':
			i++ // an escaped quote does not end the string
		case '"':
			t = t.WithText(newText(body[from:i], escape))
			escape, escapeAfterQuote = escapeAfterQuote, escape
			from = i
		}
	}
	return t.WithText(newText(body[from:], escape))
}
