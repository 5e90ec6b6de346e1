package resp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/chaos/usage"
)

func TestMiss(t *testing.T) {
	for _, e := range []struct{ commands, replies, want, events string }{
		{"GET p/1; GET q; GET p2", "$2 hi $1 x -ERR", "$-1 $1 x -ERR", "miss p/1, hit q 1B, failure p2"},
		{"HELLO 3; MGET q p1; HGETALL p2", "%0 *2 $1 x $1 y %1 $1 k $1 v", "%0 *2 $1 x _ %0", "hit q 1B, miss p1, miss p2"},
		{"HMGET p1 f g; HGETALL p2", "*2 $1 x $1 y *2 $1 k $1 v", "*2 $-1 $-1 *0", "miss p1, miss p2"},
		{"MULTI; GET p1; EXEC", "+OK +QUEUED *1 $1 x", "+OK +QUEUED *1 $-1", "miss p1"},
		{
			"MULTI; GET q; GET p; EXEC", "+OK +QUEUED +QUEUED *2 -ERR $1 x", "+OK +QUEUED +QUEUED *2 -ERR $-1",
			"failure q, miss p",
		},
		{"GETDEL p1; GET p2", "$1 x $1 y", "$1 x $-1", "hit p1 1B, delete p1, miss p2"},
	} {
		var miss *Miss
		config := func() Config {
			faults := new(Faults)
			miss = &Miss{Share: 1, Pattern: "p*", Altered: usage.NewTracker()}
			faults.AddMiss(miss)
			return Config{Faults: faults, Addresses: func(announced string) string { return announced }}
		}
		forEachSplit(t, config, func(t *testing.T, c *conversation) {
			c.send(encode(e.commands))
			c.receive(lines(e.replies))
			expect(t, "to the server", c.toServer, encode(e.commands))
			expect(t, "to the client", c.toClient, lines(e.want))
			expect(t, "events", c.events, e.events)
			expect(t, "altered", miss.Altered.HasWork(), true)
		})
	}
}

func TestAMissTakesItsShareOfKeysByItsSeed(t *testing.T) {
	first, second := &Miss{Share: 0.2, Seed: 1}, &Miss{Share: 0.2, Seed: 2}
	var covered, coveredByBoth int
	for i := range 10_000 {
		key := fmt.Append(nil, "product:", i)
		if first.covers(key) {
			covered++
		}
		if first.covers(key) && second.covers(key) {
			coveredByBoth++
		}
	}
	if covered < 1850 || covered > 2150 || coveredByBoth < 320 || coveredByBoth > 480 {
		t.Errorf("of 10,000 keys it covers %d, and another seed covers %d of those", covered, coveredByBoth)
	}
}

func TestMatches(t *testing.T) {
	for pattern, want := range map[string]bool{
		"*": true, "a:*": true, "*:*:d": true, "a:b/?:d*": true, "a:b/c:d": true, "a:*:": false, "b*": false, "a": false,
	} {
		expect(t, pattern, matches(pattern, []byte("a:b/c:d")), want)
	}
}

func TestRefusal(t *testing.T) {
	const commands, refused = "PING; GET a; SET b 1 EX 5; DEL c", "CACHEDRILL.REFUSED"
	for _, e := range []struct {
		code     string
		commands []string
		reach    string
	}{
		{"READONLY", nil, "PING; GET a; ?; ?"},
		{"OOM", nil, "PING; GET a; ?; DEL c"},
		{"LOADING", nil, "PING; ?; ?; ?"},
		{"CUSTOM words", []string{"PING", "GET"}, "?; ?; SET b 1 EX 5; DEL c"},
	} {
		line, scope := CompleteError(e.code)
		var replies, want string
		for command := range strings.SplitSeq(e.reach, "; ") {
			if command == "?" {
				replies, want = replies+"-ERR unknown command\r\n", want+"-"+line+"\r\n"
			} else {
				replies, want = replies+":1\r\n", want+":1\r\n"
			}
		}
		config := func() Config { return Config{Faults: new(Faults)} }
		forEachSplit(t, config, func(t *testing.T, c *conversation) {
			refusal := &Refusal{Error: line, Scope: scope, Commands: e.commands, Share: 1, Altered: usage.NewTracker()}
			undo := c.Faults.AddRefusal(refusal)
			c.send(encode(commands))
			undo() // what was refused still gets its error
			c.send(encode(commands))
			c.receive(replies)
			expect(t, "to the server", c.toServer, encode(strings.ReplaceAll(e.reach, "?", refused)+";"+commands))
			expect(t, "to the client", c.toClient, want)
			expect(t, "altered", refusal.Altered.HasWork(), true)
		})
	}
}

func TestTTLScale(t *testing.T) {
	const unchanged = "SET a EX; SET lock 1 EX 30 NX; EXPIRE a 0; EXPIRE a -1; SETEX a soon 1; SET a 1 EX; GETEX a PERSIST"
	config := func() Config { return Config{TTLScale: 0.01} }
	for commands, want := range map[string]string{
		"SET a EX ex 60; SET a 1 XX PX 1000 GET; GETEX a EX 1": "SET a EX Px 600; SET a 1 XX PX 10 GET; GETEX a PX 10",
		"SETEX a 60 1; PSETEX a 1 1; EXPIRE a 60 GT":           "PSETEX a 600 1; PSETEX a 1 1; PEXPIRE a 600 GT",
		"EXPIREAT a 946684900; SET a 1 EXAT 946684900":         "PEXPIREAT a 946684801000; SET a 1 PXAT 946684801000",
		unchanged: unchanged,
	} {
		forEachSplit(t, config, func(t *testing.T, c *conversation) {
			c.send(encode(commands))
			expect(t, "to the server", c.toServer, encode(want))
		})
	}
	forEachSplit(t, config, func(t *testing.T, c *conversation) {
		c.send(encode("SETEX a 60 1; TTL a; PTTL a; TTL b"))
		c.receive(lines("+OK :594 :594 :-2"))
		expect(t, "to the server", c.toServer, encode("PSETEX a 600 1; PTTL a; PTTL a; PTTL b"))
		expect(t, "to the client", c.toClient, lines("+OK :59 :59400 :-2"))
		expect(t, "events", c.events, "write a 1B 1m0s as 600ms, touch a, touch a, touch b")
	})
}

func TestFaultsSpareWhatIsKnownNotToBeCached(t *testing.T) {
	config := func() Config { return Config{TTLScale: 0.5, Faults: new(Faults)} }
	forEachSplit(t, config, func(t *testing.T, c *conversation) {
		c.report = c.Keys.Observe
		for range 20 {
			c.send(encode("GET page:1; SET lock:1 x NX EX 9; SET page:1 x EX 9; DEL lock:1; INCR visits:1; GET session:1"))
			c.receive(lines("$-1 +OK +OK :1 :1 $1 x"))
		}
		c.toServer, c.toClient = "", ""
		c.Faults.AddMiss(&Miss{Share: 1})
		const others = "GET page:1; GET lock:1; GET visits:1; GET session:1; EXPIRE lock:1 8; "
		c.send(encode(others + "SET page:1 x NX PX 8"))
		c.receive(lines("$1 x $1 x $1 1 $1 x"))
		expect(t, "to the server", c.toServer, encode(others+"SET page:1 x NX PX 4"))
		expect(t, "to the client", c.toClient, lines("$-1 $1 x $1 1 $1 x"))
	})
}
