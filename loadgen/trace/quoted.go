package trace

import (
	"bytes"
	"strconv"
	"strings"
)

// cutQuoted splits off the double-quoted string that text starts with, leaving
// its escapes in place.
func cutQuoted(text []byte) (inside, rest []byte, ok bool) {
	if len(text) == 0 || text[0] != '"' {
		return nil, nil, false
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[1:i], text[i+1:], true
		}
	}
	return nil, nil, false
}

// unescape undoes the C-like escapes that Redis, Apache and nginx write. Unlike
// strconv.Unquote it keeps bytes that are not UTF-8, and unknown escapes.
func unescape(text []byte) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for rest := text; len(rest) > 0; {
		before, after, escaped := bytes.Cut(rest, []byte{'\\'})
		plain.Write(before)
		if !escaped {
			break
		}
		c, length := decodeEscape(after)
		plain.WriteByte(c)
		rest = after[length:]
	}
	return plain.String()
}

// decodeEscape reads what follows a backslash. It returns the byte that is meant,
// and how much of text it used.
func decodeEscape(text []byte) (c byte, length int) {
	const letters, meanings = `nrtabv"\`, "\n\r\t\a\b\v\"\\"
	if len(text) >= len("xFF") && text[0] == 'x' {
		if n, err := strconv.ParseUint(string(text[1:3]), 16, 8); err == nil {
			return byte(n), len("xFF")
		}
	}
	if len(text) > 0 {
		if i := strings.IndexByte(letters, text[0]); i >= 0 {
			return meanings[i], 1
		}
	}
	return '\\', 0
}
