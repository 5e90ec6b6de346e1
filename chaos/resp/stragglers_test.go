package resp

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/record"
)

func TestAWaitThatOutlastsAReadingIsFollowedToItsEnd(t *testing.T) {
	const before, after = 300 * time.Millisecond, 200 * time.Millisecond
	answer := func(c *conversation) { c.receive(lines("$-1")) }
	for _, test := range []struct {
		name, command   string
		then            func(*conversation)
		replies, errors int64
	}{
		{"answered", "GET a", answer, 1, 0},
		{"refused", "GET a", func(c *conversation) { c.receive(lines("-ERR")) }, 1, 1},
		{"never answered", "GET a", func(*conversation) {}, 0, 1},
		{"given up", "GET a", (*conversation).Close, 0, 1},
		{"meant to block", "BLPOP a 0", func(*conversation) {}, 0, 0},
		{"later lookups are left out", "GET a", func(c *conversation) {
			answer(c)
			c.send(encode("GET b; GET c"))
			answer(c)
			c.Close()
		}, 1, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				keys := keystats.New()
				c := newConversation(Config{Keys: keys}, 100)
				c.report = keys.Observe
				defer c.Close()
				c.send(encode(test.command))
				time.Sleep(before)
				keys.Mark()
				defer time.AfterFunc(after, func() { test.then(c) }).Stop()
				counts := keys.AwaitStragglers()
				expect(t, "replies", counts[record.RedisReplies], test.replies)
				expect(t, "errors", counts[record.RedisErrors], test.errors)
				expect(t, "waited", counts[record.RedisWaitTime], test.replies*(before+after).Microseconds())
			})
		})
	}
}
