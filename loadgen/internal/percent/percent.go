// Package percent percent-encodes a chosen set of bytes, which net/url cannot.
package percent

// Encode writes each unsafe byte of text as %XX. It allocates only if there is one.
func Encode(text string, unsafe func(byte) bool) string {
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
