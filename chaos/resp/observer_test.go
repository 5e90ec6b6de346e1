package resp

import (
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
)

// exchanges are pipelines, their replies, and the events that they make.
var exchanges = []struct{ name, commands, replies, events string }{
	{"lookups", "get a; GET b; GET c; GET d", "$2 hi $-1 _ -WRONGTYPE", "hit a 2B, miss b, miss c, failure d"},
	{"MGET", "MGET a b c; MGET d e", "*3 $1 x $-1 $2 yy -LOADING", "hit a 1B, miss b, hit c 2B, failure d, failure e"},
	{"JSON", "JSON.MGET a b $; JSON.GET c $", "*2 $2 {} $-1 $-1", "hit a 2B, miss b, miss c"},
	{
		"hashes", "HGET a f; HMGET b f g; HMGET c f g; HGETALL d; HGETALL e; HGETALL f",
		"$1 x *2 $1 x $-1 *2 $-1 $-1 *0 %0 %1 $1 k $1 v", "hit a 1B, hit b 1B, miss c, miss d, miss e, hit f 2B",
	},
	{
		"lookups that write", "GETEX a EX 5; GETEX b EX 5; GETDEL c; GETSET d 12; SET e 1 NX GET; SET f 1 XX GET",
		"$1 x $-1 $1 x $-1 $1 x $-1",
		"hit a 1B, ttl a 5s, miss b, hit c 1B, delete c, miss d, write d 2B, hit e 1B, not-added e 1B, miss f, touch f",
	},
	{
		"SET", "SET a EX; SET b 1 ex 60; SET c 1 PX 5 NX; SET d 1 NX; SET e 1 XX; SET f 1 KEEPTTL; SET g 1 IFEQ NX",
		"+OK +OK +OK $-1 $-1 +OK +OK",
		"write a 2B, write b 1B 1m0s, add c 1B 5ms, not-added d 1B, touch e, touch f, write g 1B",
	},
	{
		"other writes", "SETEX a 2 xyz; PSETEX b 2 x; SETNX c 1; SETNX d 1; MSET e 1 f 22; HSET g k v; SET h 1",
		"+OK +OK :1 :0 +OK :1 -OOM",
		"write a 3B 2s, write b 1B 2ms, add c 1B, not-added d 1B, write e 1B, write f 2B, write g 2B",
	},
	{
		"expiry", "EXPIRE a 3; PEXPIRE b 3 NX; EXPIREAT c 946684810; SET d 1 PXAT 946684800500; EXPIRE e 0; EXPIRE f 1",
		":1 :1 :1 +OK :1 :0", "ttl a 3s, ttl b 3ms, ttl c 10s, write d 1B 500ms, delete e, touch f",
	},
	{
		"the rest", "DEL a b; INCR c; EXISTS d; LPUSH e x; AUTH secret; NEW.COMMAND secret", ":1 :1 :0 :1 +OK +OK",
		"delete a, delete b, increment c, touch d, touch e",
	},
	{"scripts", "EVAL s 2 a b secret; FCALL f 0 secret", "*2 *1 $-1 -ERR $-1", "touch a, touch b"},
	{"redirects", "GET a; MGET b c", "-MOVED~1~h:1 -ASK~1~h:1", ""},
	{
		"databases", "SELECT 2; GET a; SELECT 99; GET b; RESET; GET c", "+OK _ -ERR _ +RESET $-1",
		"miss a@2, miss b@2, miss c",
	},
	{
		"a transaction", "MULTI; GET a; SELECT 1; MGET b c; GET d; SET e 1; EXEC; GET f",
		"+OK +QUEUED +QUEUED +QUEUED +QUEUED +QUEUED *5 $1 x +OK *2 $-1 $1 y -WRONGTYPE +OK $-1",
		"hit a 1B, miss b@1, hit c@1 1B, failure d@1, write e@1 1B, miss f@1",
	},
	{
		"transactions that never run", "MULTI; GET a; EXEC; MULTI; GET b; DISCARD; MULTI; GET c; X; EXEC; GET d",
		"+OK +QUEUED *-1 +OK +QUEUED +OK +OK +QUEUED -ERR -EXECABORT $-1", "failure c, miss d",
	},
	{
		"replies switched off", "CLIENT REPLY OFF; SET a 1; GET b; client reply on; GET c; CLIENT REPLY SKIP; DEL d; GET e",
		"+OK $-1 $1 x", "write a 1B, touch b, miss c, delete d, hit e 1B",
	},
	{
		"Pub/Sub in RESP2", "SUBSCRIBE x y; PSUBSCRIBE p; PING; UNSUBSCRIBE; PUNSUBSCRIBE; UNSUBSCRIBE z; MGET a b c",
		`*3 $9 subscribe $1 x :1 *3 $9 subscribe $1 y :2 *3 $7 message $1 x $4 pong *3 $10 psubscribe $1 p :3
		*2 $4 pong $1 . *3 $11 unsubscribe $1 x :2 *3 $11 unsubscribe $1 y :1 *3 $12 punsubscribe $1 p :0
		*3 $11 unsubscribe $1 z :0 *3 $7 message $1 x $-1`, "hit a 7B, hit b 1B, miss c",
	},
	{
		"pushes in RESP3", "HELLO 3; SUBSCRIBE x; MGET a b; SUBSCRIBE y; GET c",
		`%1 +proto :3 >3 $9 subscribe $1 x :1 >2 $10 invalidate *1 $1 k *2 _ >2 $10 invalidate _ $1 v -NOPERM _`,
		"miss a, hit b 1B, miss c",
	},
	{
		"the rarer types", "GET a; MGET b c; GET d; X; GET e",
		"|1 +ttl :3 $? ;2 ab ;1 c ;0 *? |1 +k *1 _ =5 txt:x _ . !3 ERR %? ,1.5 #t (1 *0 . _",
		"hit a 3B, hit b 5B, miss c, failure d, miss e",
	},
	{"MONITOR", "MONITOR; RESET; GET a", `+OK +1.5~[0~lua]~"get" +RESET $-1`, "miss a"},
}

func TestCommandsArePairedWithTheirReplies(t *testing.T) {
	for _, e := range exchanges {
		t.Run(e.name, func(t *testing.T) {
			forEachSplit(t, plain, func(t *testing.T, c *conversation) {
				c.send(encode(e.commands))
				c.receive(lines(e.replies))
				expect(t, "events", c.events, e.events)
				expect(t, "commands", c.commands, int64(strings.Count(e.commands, ";")+1))
				expect(t, "to the server", c.toServer, encode(e.commands))
				expect(t, "to the client", c.toClient, lines(e.replies))
				expect(t, "unreadable", c.Keys.Unreadable(), "")
			})
		})
	}
}

func TestWhatCannotBeReadIsPassedOn(t *testing.T) {
	const tls = "\x16\x03\x01\x00\x05hello\n"
	for _, e := range []struct{ name, request, reply, events, reason string }{
		{"inline commands", "\r\nPING\n*0\r\nget \"a\"\r\n", lines("+PONG $-1"), "miss a", ""},
		{"an HTTP probe", "GET / HTTP/1.1\r\nHost: x\r\n\r\n", lines("-ERR~wrong~number"), "", ""},
		{"a protocol error", "*1\r\n:1\r\n", lines("-ERR~Protocol~error"), "", ""},
		{"a huge length", "*2\r\n$9223372036854775807\r\n", lines("-ERR~Protocol~error"), "", ""},
		{"TLS to a plain Redis", tls, lines("-ERR~unknown~command"), "", ""},
		{"a replica", encode("PSYNC ? -1; REPLCONF ACK 0"), "\n+FULLRESYNC\r\n$3\r\nRDB" + encode("GET a"), "", ""},
		{"TLS", tls, tls, "", reasonTLS},
		{"another server", encode("GET a"), "HTTP/1.1 400 Bad Request", "", reasonNotRESP},
		{"a bad length", encode("GET a"), lines("$x"), "", reasonNotRESP},
		{"a reply too many", encode("GET a"), lines("_ _"), "miss a", reasonUnpaired},
	} {
		t.Run(e.name, func(t *testing.T) {
			forEachSplit(t, plain, func(t *testing.T, c *conversation) {
				c.send(e.request)
				c.receive(e.reply)
				c.Close()
				expect(t, "events", c.events, e.events)
				expect(t, "bytes", c.toServer+c.toClient, e.request+e.reply)
				expect(t, "unreadable", c.Keys.Unreadable(), e.reason)
			})
		})
	}
}

func TestLongKeysStayDistinct(t *testing.T) {
	start := strings.Repeat("k", 2*maxWord)
	forEachSplit(t, plain, func(t *testing.T, c *conversation) {
		c.send(encode("GET " + start + "1; GET " + start + "2; GET " + start + "1"))
		c.receive(lines("_ _ _"))
		events := strings.Split(c.events, ", ")
		if events[0] == events[1] || events[0] != events[2] || len(events[0]) > len("miss ")+maxWord+16 {
			t.Error(events)
		}
	})
}

func TestALookupWithNoAnswerFailsOnce(t *testing.T) {
	forEachSplit(t, plain, func(t *testing.T, c *conversation) {
		c.send(encode("MGET a b; SET c 1; BLPOP d 0; GET e"))
		c.receive(lines("*2 _"))
		time.Sleep(2 * overdueAfter)
		synctest.Wait()
		expect(t, "while it hangs", c.events, "miss a, failure b")

		c.events = ""
		c.receive(lines("$1 x +OK *-1 _"))
		expect(t, "once it is answered", c.events, "write c 1B, touch d, miss e")
		expect(t, "waits, without the blocking command's", c.waits, 3)

		c.events = ""
		c.send(encode("GET f"))
		time.Sleep(10 * halfCloseGrace)
		c.EndRequests()
		c.receive(lines("_"))
		c.send(encode("GET g"))
		c.Close()
		expect(t, "when the client has gone", c.events, "failure f, failure g")
		expect(t, "commands", c.commands, 6)
	})
}

func TestAWaitRunsFromTheRequestToTheEndOfTheReply(t *testing.T) {
	forEachSplit(t, plain, func(t *testing.T, c *conversation) {
		var waits []keystats.Wait
		c.report = func(batch *keystats.Batch) { waits = append(waits, batch.Waits...) }
		c.send(encode("GET a"))
		time.Sleep(time.Millisecond)
		c.receive("$1\r\n")
		time.Sleep(time.Millisecond)
		c.receive("x\r\n")
		expect(t, "the wait", waits[0], keystats.Wait{Duration: 2 * time.Millisecond, Count: 1})
	})
}

func TestAnEndlessPipelineIsGivenUpOn(t *testing.T) {
	c := newConversation(Config{}, 32<<10)
	defer c.Close()
	pipeline := strings.Repeat(encode("SET "+strings.Repeat("k", maxWord)+" 1"), maxQueueBytes/maxWord)
	c.send(pipeline)
	expect(t, "unchanged", c.toServer == pipeline, true)
	expect(t, "unreadable", c.Keys.Unreadable(), reasonBacklog)
}

func TestAHugeValueCostsNoMemory(t *testing.T) {
	const chunks, chunkSize = 3200, 32 << 10 // 100 MiB
	c := newConversation(Config{TTLScale: 0.5}, chunkSize)
	defer c.Close()
	chunk := make([]byte, chunkSize)
	stream := func(observe func([]byte) []byte) {
		for range chunks {
			expect(t, "bytes forwarded", len(observe(chunk)), chunkSize)
		}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c.send(lines("*3 $3 SET $1 a $104857600"))
	stream(c.Request)
	c.send("\r\n" + encode("GET a"))
	c.receive(lines("+OK $104857600"))
	stream(c.Reply)
	c.receive("\r\n")
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("%d bytes were allocated", allocated)
	}
	expect(t, "events", strings.HasPrefix(c.events, "write a 104857600B"), true)
}

func TestReadingAllocatesNothing(t *testing.T) {
	c := newConversation(Config{}, 1)
	defer c.Close()
	c.report = func(*keystats.Batch) {}
	request := []byte(encode("GET a; SET b 1 EX 5 NX; MULTI; MGET c d; EXEC"))
	reply := []byte(lines("$1 x +OK +OK +QUEUED *1 *2 _ $1 y"))
	expect(t, "allocations", testing.AllocsPerRun(100, func() {
		c.Request(request)
		c.Reply(reply)
	}), 0)
}

func TestAddressesAreRewrittenHoweverTheyAreSplit(t *testing.T) {
	config := func() Config { return Config{Addresses: func(string) string { return "proxy:2" }} }
	forEachSplit(t, config, func(t *testing.T, c *conversation) {
		c.send(encode("GET a; GET b; SENTINEL get-master-addr-by-name m; GET c; SUBSCRIBE x"))
		const subscribed = " *3 $9 subscribe $1 x :1 *3 $7 message $14 +switch-master "
		c.receive(lines("$3 h:1 -MOVED~5~h:1 *2 $1 h $1 1 -ERR~h:1" + subscribed + "$9 m~h~1~h~1"))
		want := "$3 h:1 -MOVED~5~proxy:2 *2 $5 proxy $1 2 -ERR~h:1" + subscribed + "$17 m~proxy~2~proxy~2"
		expect(t, "to the client", c.toClient, lines(want))
	})
}

// BenchmarkPipelinedLookups times one GET of 512 bytes, with its counting.
func BenchmarkPipelinedLookups(b *testing.B) {
	const depth = 50
	o := Config{Keys: keystats.New()}.NewObserver()
	defer o.Close()
	request := []byte(strings.Repeat(encode("GET key:000000012345"), depth))
	reply := []byte(strings.Repeat(lines("$512 "+strings.Repeat("x", 512)), depth))
	for i := 0; i < b.N; i += depth {
		o.Request(request)
		o.Reply(reply)
	}
}
