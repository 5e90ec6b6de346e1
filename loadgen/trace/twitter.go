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
	operations, stamps := vocabulary{}.memcached(), clock{unit: time.Second}
	return func(line []byte, r *row) error {
		stamp, key, _ := bytes.Cut(line, []byte{','})
		var last [5][]byte
		for i := len(last) - 1; i >= 0; i-- {
			comma := bytes.LastIndexByte(key, ',')
			if comma < 0 {
				return errTwitter
			}
			key, last[i] = key[:comma], bytes.TrimSpace(key[comma+1:])
		}
		var timed, known bool
		r.at, timed = stamps.number(string(bytes.TrimSpace(stamp)))
		r.op, known = operations.find(string(last[3]))
		if !timed || !known || !digits(last[0]) || !digits(last[1]) || !digits(last[4]) {
			return errTwitter
		}
		return parseKey(key, r)
	}
}

func digits(text []byte) bool {
	return len(text) > 0 && !bytes.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' })
}
