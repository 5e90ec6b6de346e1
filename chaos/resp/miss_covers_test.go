package resp

import (
	"bytes"
	"testing"

	"github.com/cachedrill/cachedrill/chaos/usage"
)

func TestAMissHidesTheKeysThatItCovers(t *testing.T) {
	for _, e := range []struct {
		commands, replies, want string
		altered                 bool
	}{
		{"GET lost; GET p", "$1 x $1 y", "$-1 $1 y", true},
		{"GET lost", "$-1", "$-1", false},
		{"EXISTS lost; EXISTS p", ":1 :1", ":0 :1", true},
		{"EXISTS lost", ":0", ":0", false},
		{"MULTI; EXISTS lost; EXEC", "+OK +QUEUED *1 :1", "+OK +QUEUED *1 :0", true},
		// A count of several keys does not say which of them exist.
		{"EXISTS lost p", ":2", ":2", false},
		{"EXISTS lost", "-ERR", "-ERR", false},
		{"DEL lost; INCR lost", ":1 :1", ":1 :1", false},
	} {
		forEachSplit(t, withFaults, func(t *testing.T, c *conversation) {
			isLost := func(key []byte) bool { return bytes.Equal(key, []byte("lost")) }
			// Covers takes the place of the share and the pattern, which would pick p.
			miss := &Miss{Share: 1, Pattern: "p*", Covers: isLost, Altered: usage.NewTracker()}
			c.Faults.AddMiss(miss)
			c.send(encode(e.commands))
			c.receive(lines(e.replies))
			expect(t, "to the server", c.toServer, encode(e.commands))
			expect(t, e.commands, c.toClient, lines(e.want))
			expect(t, e.commands+" altered", miss.Altered.Summary().Work, e.altered)
		})
	}
}
