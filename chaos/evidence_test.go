package chaos

import (
	"cmp"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/sqlwire"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/internal/settings"
)

func command(words ...string) string {
	text := fmt.Sprintf("*%d\r\n", len(words))
	for _, word := range words {
		text += fmt.Sprintf("$%d\r\n%s\r\n", len(word), word)
	}
	return text
}

func packet(sequence byte, payload string) []byte {
	return append([]byte{byte(len(payload)), 0, 0, sequence}, payload...)
}

func postgresQuery(text string) string {
	return fmt.Sprintf("Q\x00\x00\x00%c%s\x00", len(text)+5, text)
}

const postgresLogin, postgresReady = "\x00\x00\x00\x09\x00\x03\x00\x00\x00", "Z\x00\x00\x00\x05I"

const tlsRecord = "\x17\x03\x03\x00\x05from "

func TestOnlyWorkThroughAProxyMakesItsFaultCount(t *testing.T) {
	const noKey, noQuery, tooLittle = "no command on a key", "no query on a table", "too little to tell"
	const tick = 100 * time.Millisecond
	used := newEcho(t)
	used.dial(t)
	for _, c := range []struct {
		name, kind string
		talk       []string      // each request, and then its reply
		every      time.Duration // it is all said 20 times
		want       string
	}{
		{"a lookup", "redis_down", []string{command("get", "k"), "$-1\r\n"}, time.Minute, ""},
		{"a lookup behind a ping", "redis_down", []string{command("PING") + command("MGET", "k"), "+"}, time.Minute, ""},
		{"a long write", "redis_down", []string{command("SET", "k", "a long value")[:30], "+"}, time.Minute, ""},
		{"pings", "redis_down", []string{command("hello", "3") + command("ping"), "+", "PING\r\n", "+"}, tick, noKey},
		{"a health check with a key", "redis_down", []string{
			command("SET", ":1:djangohealthcheck_test", "1") + command("GET", "app:ping"), "+",
		}, time.Second, tooLittle},
		{"a lookup behind one", "redis_down", []string{
			command("GET", "health") + command("GET", "shipping:1"), "+",
		}, time.Minute, ""},
		{"a shop for health products", "redis_down", []string{command("GET", "health:product:1"), "+"}, tick, ""},
		{"a health check with a table", "db_down", []string{
			postgresQuery("SELECT * FROM health_check"), postgresReady,
		}, time.Second, tooLittle},
		{"a Sentinel", "redis_down", []string{
			command("sentinel", "get-master-addr-by-name", "m"), command("10.0.0.1", "6379"),
			command("subscribe", "+switch-master"), command("subscribe", "+switch-master", "1"),
		}, tick, "a Sentinel"},
		{"a Cluster's seed", "redis_down", []string{command("cluster", "slots"), "*3\r\n"}, tick, "Redis Cluster"},
		{"a third of a Cluster", "redis_down", []string{
			command("GET", "a"), "$-1\r\n", command("GET", "b"), "-MOVED 3300 10.0.0.2:6379\r\n",
		}, tick, "Redis Cluster"},
		{"a Cluster of one", "redis_down", []string{
			command("CLUSTER", "SLOTS"), "*1\r\n", command("GET", "a"), "$-1\r\n",
		}, tick, ""},
		{"a client that asks every server", "redis_down", []string{
			command("CLUSTER", "NODES"), "-ERR\r\n", command("SENTINEL", "MASTERS"), "-ERR\r\n",
			command("GET", "a"), "$-1\r\n",
		}, tick, ""},
		{"TLS under load", "redis_down", []string{tlsRecord, tlsRecord}, 200 * time.Millisecond, ""},
		{"TLS health checks", "redis_down", []string{tlsRecord, tlsRecord}, time.Second, tooLittle},
		{"TLS pings all at once", "db_down", []string{tlsRecord, tlsRecord}, time.Millisecond, tooLittle},
		{"PostgreSQL", "db_down", []string{postgresQuery(`update "products" set a = 1`), postgresReady}, time.Minute, ""},
		{"a function, under load", "db_down", []string{postgresQuery("select product(1)"), postgresReady}, tick, ""},
		{"database health checks", "db_down", []string{
			postgresQuery("SET NAMES utf8"), postgresReady, postgresQuery("select 1 from dual"), postgresReady,
			postgresQuery("/* ping */ SELECT 1"), postgresReady, postgresQuery("-- ping"), postgresReady,
			postgresQuery(";"), postgresReady,
		}, tick, noQuery},
	} {
		node := &Node{Proxy: used.Proxy, usage: usage.NewTracker()}
		observer := resp.Config{Usage: node.usage}.NewObserver()
		if c.kind == "db_down" {
			observer = sqlwire.ProxyConfig(sqlstats.New(), node.usage).NewObserver()
			observer.Request([]byte(postgresLogin))
			observer.Reply([]byte(postgresReady))
		}
		synctest.Test(t, func(*testing.T) {
			for range 20 {
				for i := 0; i < len(c.talk); i += 2 {
					observer.Request([]byte(c.talk[i]))
					observer.Reply([]byte(c.talk[i+1]))
				}
				time.Sleep(c.every)
			}
		})
		err := faultOn(node, c.kind).checkHit()
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func faultOn(node *Node, kind string) faultContext {
	step := settings.Must[Step]("{at: 0s, kind: " + kind + "}")
	return faultContext{Step: step, targets: &Targets{Redis: []*Node{node}, Database: node}}
}

func TestWorkBeforeTheLoadIsNoEvidence(t *testing.T) {
	targets := proxyRedis(t, "", newEcho(t).Addr())
	s := faultOn(targets.Redis[0], "redis_down")
	conn := must(net.Dial("tcp", targets.Redis[0].Proxy.Addr()))
	defer conn.Close()
	lookUp := func() {
		if err := roundTrip(conn, []byte(command("GET", "k"))); err != nil {
			t.Fatal(err)
		}
	}

	lookUp()
	targets.forgetStartupTraffic()
	if s.checkHit() == nil {
		t.Error("a lookup at start-up counted")
	}
	lookUp()
	if err := s.checkHit(); err != nil {
		t.Error(err)
	}
}

func TestAServiceCutOffFromTheStartHasTimeToShowItself(t *testing.T) {
	for wait, counts := range map[time.Duration]bool{time.Second: true, 2 * evidenceTimeout: false} {
		synctest.Test(t, func(t *testing.T) {
			node := &Node{Proxy: &proxy.Proxy{}, usage: usage.NewTracker()}
			defer time.AfterFunc(wait, func() { node.usage.Record(usage.Work) }).Stop()
			s := faultOn(node, "redis_down")
			s.awaitEvidence(t.Context())
			if err := s.checkHit(); (err == nil) != counts {
				t.Errorf("work after %s: %v", wait, err)
			}
		})
	}
}

func TestTheReferenceServiceMayWithstandAnOutageOfItsIdleDatabase(t *testing.T) {
	if err := faultOn(&Node{Proxy: &proxy.Proxy{}}, "db_down").checkHit(); err != nil {
		t.Error(err)
	}
}

func TestKeysThatNobodyAsksForAreNotExpired(t *testing.T) {
	d := newRecorder()
	step := Step{Kinds: Kinds{Expire: (&Expire{IDs: []string{"7"}}).Aimed([]string{"7"}, false)}}
	s := faultContext{Step: step, targets: &Targets{Service: d}}
	must(s.Expire.apply(t.Context(), s))
	if done := d.read(); done != "" || s.checkHit() == nil {
		t.Errorf("did %q, and reported %v", done, s.checkHit())
	}
}

func TestAUsersDatabaseProxyMindsLoginsAndWatchesQueries(t *testing.T) {
	listener := must(proxy.ListenFree())
	defer listener.Close()
	targets := &Targets{}
	stop, err := Proxies{Database: &Route{Upstream: listener.Addr().String()}}.Start(targets)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	probe := must(listener.Accept())
	must(probe.Write(packet(0, "\x0a11.4.0-MariaDB\x00")))
	if _, err := probe.Read(make([]byte, 1)); err != nil {
		t.Errorf("the check at the start left the greeting unanswered: %v", err)
	}
	probe.Close()

	client := must(net.Dial("tcp", targets.Database.Proxy.Addr()))
	query := []byte(postgresLogin + postgresQuery("select * from a"))
	defer client.Close()
	must(client.Write(query))
	server := must(listener.Accept())
	defer server.Close()
	if err := cmp.Or(expect(server, query), faultOn(targets.Database, "db_down").checkHit()); err != nil {
		t.Error(err)
	}
}
