package postgres

import (
	"bytes"
	"encoding/binary"
)

// IsLogin reports whether a client's chunk is one message of its login. A start-up
// message or a request for TLS begins with its length, and a password with a p and its length.
func IsLogin(chunk []byte) bool {
	password, isPassword := bytes.CutPrefix(chunk, []byte("p"))
	return startsWithOwnLength(chunk) || isPassword && startsWithOwnLength(password)
}

func startsWithOwnLength(message []byte) bool {
	return len(message) >= 4 && int(binary.BigEndian.Uint32(message)) == len(message)
}
