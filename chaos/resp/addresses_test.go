package resp

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"
)

// toProxy gives each node a proxy on host P, at its own port with a 1 in front.
func toProxy(announced string) string {
	_, port, _ := net.SplitHostPort(announced)
	return "P:1" + port
}

// encodeValue writes a string as a bulk string unless it is encoded already.
func encodeValue(text string) string {
	if strings.HasSuffix(text, "\r\n") && strings.ContainsAny(text[:1], "*%>:_$=") {
		return text
	}
	return fmt.Sprintf("$%d\r\n%s\r\n", len(text), text)
}

func encodeAggregate(marker byte, length int, items []string) string {
	text := fmt.Sprintf("%c%d\r\n", marker, length)
	for _, item := range items {
		text += encodeValue(item)
	}
	return text
}

func arrayOf(items ...string) string { return encodeAggregate('*', len(items), items) }
func mapOf(items ...string) string   { return encodeAggregate('%', len(items)/2, items) }
func pushOf(items ...string) string  { return encodeAggregate('>', len(items), items) }
func verbatimOf(text string) string  { return fmt.Sprintf("=%d\r\ntxt:%s\r\n", len(text)+4, text) }

func slotsOf(node ...string) string { return arrayOf(arrayOf(":0\r\n", ":99\r\n", arrayOf(node...))) }

func shardOf(node ...string) string {
	return arrayOf(mapOf("slots", arrayOf(":0\r\n", ":99\r\n"), "nodes", arrayOf(mapOf(node...))))
}

// addressCases have an empty want if nothing is to change. asked is what the translator is given.
var addressCases = []struct{ command, reply, want, asked string }{
	{"CLUSTER SLOTS", slotsOf("10.0.0.1", ":700\r\n", "id"), slotsOf("P", ":1700\r\n", "id"), "10.0.0.1:700"},
	{"CLUSTER SLOTS", slotsOf("", ":700\r\n"), slotsOf("P", ":1700\r\n"), ":700"},
	{"CLUSTER SLOTS", slotsOf("?", ":700\r\n"), "", ""},
	{
		"CLUSTER SLOTS", slotsOf("_\r\n", ":700\r\n", "id", mapOf("ip", "::1", "hostname", "a.test")),
		slotsOf("P", ":1700\r\n", "id", mapOf("ip", "P", "hostname", "P")), ":700",
	},
	{"CLUSTER SLOTS", slotsOf("$-1\r\n", ":700\r\n"), slotsOf("P", ":1700\r\n"), ":700"},
	{
		"CLUSTER SHARDS",
		shardOf("port", ":700\r\n", "tls-port", ":800\r\n", "ip", "10.0.0.1", "endpoint", "a.test", "hostname", ""),
		shardOf("port", ":1700\r\n", "tls-port", ":1800\r\n", "ip", "P", "endpoint", "P", "hostname", ""),
		"a.test:700 a.test:800",
	},
	{
		"CLUSTER NODES",
		encodeValue("a 10.0.0.1:700@10700 myself,master - 0 0 1 connected 0-99 [5->-b]\nc :0@0 master,noaddr -\n"),
		encodeValue("a P:1700@10700 myself,master - 0 0 1 connected 0-99 [5->-b]\nc :0@0 master,noaddr -\n"),
		"10.0.0.1:700",
	},
	{
		"CLUSTER NODES", verbatimOf("a fd00::1:700@10700,a.test,tls-port=800,shard-id=f master -\n"),
		verbatimOf("a P:1700@10700,P,tls-port=1800,shard-id=f master -\n"), "[fd00::1]:700 [fd00::1]:800",
	},
	{
		"CLUSTER REPLICAS", arrayOf("a h:700@1,,tls-port=0 slave b"), arrayOf("a P:1700@1,,tls-port=0 slave b"), "h:700",
	},
	{"SENTINEL GET-MASTER-ADDR-BY-NAME", arrayOf("::1", "700"), arrayOf("P", "1700"), "[::1]:700"},
	{"SENTINEL GET-MASTER-ADDR-BY-NAME", "*-1\r\n", "", ""},
	{
		"SENTINEL MASTER", mapOf("name", "main", "ip", "h", "port", "700"),
		mapOf("name", "main", "ip", "P", "port", "1700"), "h:700",
	},
	{
		"SENTINEL REPLICAS",
		arrayOf(arrayOf("name", "h:701", "ip", "h", "port", "701", "master-host", "h", "master-port", "700")),
		arrayOf(arrayOf("name", "P:1701", "ip", "P", "port", "1701", "master-host", "P", "master-port", "1700")),
		"h:701 h:700",
	},
	{
		"ROLE ", arrayOf("master", ":9\r\n", arrayOf(arrayOf("h", "701", "9"))),
		arrayOf("master", ":9\r\n", arrayOf(arrayOf("P", "1701", "9"))), "h:701",
	},
	{"ROLE ", arrayOf("slave", "h", ":700\r\n", "connected"), arrayOf("slave", "P", ":1700\r\n", "connected"), "h:700"},
	{
		"INFO REPLICATION",
		encodeValue("role:slave\r\nmaster_host:h\r\nmaster_port:700\r\nslave0:ip=::1,port=702,lag=0\r\ntcp_port:701\r\n"),
		encodeValue("role:slave\r\nmaster_host:P\r\nmaster_port:1700\r\nslave0:ip=P,port=1702,lag=0\r\ntcp_port:701\r\n"),
		"h:700 [::1]:702",
	},
	{
		"INFO ", verbatimOf("master0:name=main,status=ok,address=::1:700,slaves=1\r\n"),
		verbatimOf("master0:name=main,status=ok,address=P:1700,slaves=1\r\n"), "[::1]:700",
	},
	{"CLUSTER INFO", arrayOf("h", "700"), "", ""},
	{"CLUSTER SLOTS", slotsOf("h", ":700\r\n")[:25], "", ""},

	{"redirect ", "-MOVED 9 h:700\r\n", "-MOVED 9 P:1700\r\n", "h:700"},
	{"redirect ", "-ASK 9 :700\r\n", "-ASK 9 P:1700\r\n", ":700"},
	{"redirect ", "-MOVED 9 fd00::1:700\r\n", "-MOVED 9 P:1700\r\n", "[fd00::1]:700"},
	{"redirect ", "-REDIRECT [::1]:700\r\n", "-REDIRECT P:1700\r\n", "[::1]:700"},
	{"redirect ", "-ERR not h:700\r\n", "", ""},

	{
		"message ", arrayOf("message", "+switch-master", "main h 700 h 701"),
		arrayOf("message", "+switch-master", "main P 1700 P 1701"), "h:700 h:701",
	},
	{
		"message ", pushOf("pmessage", "*", "-sdown", "slave h:701 h 701 @ main h 700"),
		pushOf("pmessage", "*", "-sdown", "slave P:1701 P 1701 @ main P 1700"), "h:701 h:700",
	},
	{
		"message ", pushOf("message", "+odown", "master main h 700 #quorum 2/2"),
		pushOf("message", "+odown", "master main P 1700 #quorum 2/2"), "h:700",
	},
	{"message ", arrayOf("message", "+new-epoch", "7"), "", ""},
	{"message ", arrayOf("message", "chat", "master main h 700"), "", ""},
}

func rewriteAnything(command string, reply []byte, translate translator) []byte {
	switch name, subcommand, _ := strings.Cut(command, " "); name {
	case "redirect":
		return rewriteRedirect(reply, translate)
	case "message":
		return rewriteMessage(reply, translate)
	default:
		return rewriteReply(name, subcommand, reply, translate)
	}
}

func TestAnnouncedAddressesAreRewritten(t *testing.T) {
	for _, c := range addressCases {
		var asked []string
		got := rewriteAnything(c.command, []byte(c.reply), func(announced string) string {
			asked = append(asked, announced)
			return toProxy(announced)
		})
		if c.want == "" {
			c.want = c.reply
		}
		if string(got) != c.want || strings.Join(asked, " ") != c.asked {
			t.Errorf("%s: %q\n got %q for %v\nwant %q for [%s]", c.command, c.reply, got, asked, c.want, c.asked)
		}
	}
}

// Whatever a server sends, rewriting keeps it one whole value, and changes nothing if no address changes.
func FuzzAddressRewriting(f *testing.F) {
	for _, c := range addressCases {
		f.Add(c.command, []byte(c.reply))
	}
	f.Fuzz(func(t *testing.T, command string, reply []byte) {
		same := rewriteAnything(command, reply, func(announced string) string { return announced })
		if !bytes.Equal(same, reply) {
			t.Errorf("%q became %q", reply, same)
		}
		before, wasValid := parseElement(reply, 0, 0)
		rewritten := rewriteAnything(command, reply, toProxy)
		after, isValid := parseElement(rewritten, 0, 0)
		if wasValid && before.end == len(reply) && (!isValid || after.end != len(rewritten)) {
			t.Errorf("%q became %q", reply, rewritten)
		}
	})
}
