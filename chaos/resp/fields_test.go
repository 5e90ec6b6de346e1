package resp

import (
	"testing"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/record"
)

func TestAHashIsLostOnlyIfFieldsThatWereFoundAreMissing(t *testing.T) {
	for second, lost := range map[string]int64{"HMGET a f g": 1, "HMGET a f h": 0} {
		keys := keystats.New()
		o := Config{Keys: keys}.NewObserver()
		o.Request([]byte(encode("HMGET a f g")))
		o.Reply([]byte(lines("*2 $1 x $1 y")))
		o.Request([]byte(encode(second)))
		o.Reply([]byte(lines("*2 $-1 $-1")))
		expect(t, second, keys.Counts()[record.LostMisses], lost)
	}
}
