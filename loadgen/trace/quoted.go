package trace

import (
	"bytes"
	"encoding/hex"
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
	if bytes.IndexByte(text, '\\') < 0 {
		return string(text)
	}
	const letters, meanings = `nrtabv"\`, "\n\r\t\a\b\v\"\\"
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := [1]byte{text[i]}
		if rest := text[i+1:]; c[0] == '\\' && len(rest) > 0 {
			if letter := strings.IndexByte(letters, rest[0]); letter >= 0 {
				c[0] = meanings[letter]
				i++
			} else if rest[0] == 'x' && len(rest) >= 3 {
				n, _ := hex.Decode(c[:], rest[1:3])
				i += 3 * n
			}
		}
		plain = append(plain, c[0])
	}
	return string(plain)
}
