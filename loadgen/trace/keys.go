package trace

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

var errNotText = errors.New("the key holds a control character or is not UTF-8")

// parseKey reads a line that is one key.
func parseKey(line []byte, r *row) error {
	return r.addText(string(bytes.TrimSpace(line)))
}

// addText adds a key from a format that has no way to write binary ones.
func (r *row) addText(key string) error {
	if !isText(key) {
		return errNotText
	}
	r.keys = append(r.keys, key)
	return nil
}

func isText(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' && s[i] != '\t' {
			return false
		}
	}
	return utf8.ValidString(s)
}
