package trace

import (
	"bytes"
	"errors"
	"time"
)

var errTwitter = errors.New("not time, key, key size, value size, client, operation, TTL")

// twitterParser reads Twitter's cache traces. They never quote a key, so the
// key is whatever lies between the first column and the last five.
func twitterParser() parser {
	operations, times := operationSet{}.memcached(), timeParser{unit: time.Second}
	return func(line []byte, r *row) error {
		timestamp, key, _ := bytes.Cut(line, []byte{','})
		var last [5][]byte
		for i := len(last) - 1; i >= 0; i-- {
			comma := bytes.LastIndexByte(key, ',')
			if comma < 0 {
				return errTwitter
			}
			key, last[i] = key[:comma], bytes.TrimSpace(key[comma+1:])
		}
		keySize, valueSize, op, ttl := last[0], last[1], last[3], last[4]
		var timed, known bool
		r.at, timed = times.parseNumber(string(bytes.TrimSpace(timestamp)))
		r.op, known = operations.find(string(op))
		if !timed || !known || !allDigits(keySize) || !allDigits(valueSize) || !allDigits(ttl) {
			return errTwitter
		}
		return parseKey(key, r)
	}
}

func allDigits(text []byte) bool {
	return len(text) > 0 && !bytes.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' })
}
