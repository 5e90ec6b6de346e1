package resp

import (
	"testing"
	"testing/synctest"
)

func addExchanges(f *testing.F) {
	for _, e := range exchanges {
		f.Add(encode(e.commands), lines(e.replies), uint8(3))
	}
	f.Add("GET a\r\nTTL b\r\n"+encode("TTL a; CLUSTER NODES"), lines("_ :5 :5 $2 hi"), uint8(0))
}

func converse(t *testing.T, config Config, chunkSize int, request, reply string) (result outcome) {
	synctest.Test(t, func(*testing.T) {
		c := newConversation(config, chunkSize)
		c.send(request)
		c.receive(reply)
		c.Close()
		result = c.outcome
	})
	return result
}

func FuzzWithNoFaultBytesOutAreBytesIn(f *testing.F) {
	addExchanges(f)
	f.Fuzz(func(t *testing.T, request, reply string, size uint8) {
		split := converse(t, Config{}, int(size)+1, request, reply)
		expect(t, "to the server", split.toServer, request)
		expect(t, "to the client", split.toClient, reply)
		expect(t, "split and whole", split, converse(t, Config{}, 1<<30, request, reply))
	})
}

func FuzzFaultsDoNotDependOnTheSplit(f *testing.F) {
	addExchanges(f)
	config := func() Config {
		faults := new(Faults)
		faults.AddMiss(&Miss{Share: 0.5})
		faults.AddRefusal(&Refusal{Error: "ERR", Share: 0.2})
		return Config{Faults: faults, TTLScale: 0.1, Addresses: func(string) string { return "proxy:1" }}
	}
	f.Fuzz(func(t *testing.T, request, reply string, size uint8) {
		split := converse(t, config(), int(size)+1, request, reply)
		expect(t, "split and whole", split, converse(t, config(), 1<<30, request, reply))
	})
}
