package resp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cachedrill/cachedrill/chaos/keystats"
)

// encode writes commands, given as in "GET a; SET b 1", the way that clients send them.
func encode(commands string) (wire string) {
	for command := range strings.SplitSeq(commands, ";") {
		words := strings.Fields(command)
		wire += fmt.Sprintf("*%d\r\n", len(words))
		for _, word := range words {
			wire += fmt.Sprintf("$%d\r\n%s\r\n", len(word), word)
		}
	}
	return wire
}

// lines writes RESP with a space for each CRLF, and a tilde for each space.
func lines(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), "\r\n"), "~", " ") + "\r\n"
}

// A conversation drives one observer, and notes all that comes out of it.
type conversation struct {
	*observer
	chunkSize int
	outcome
}

type outcome struct {
	toServer, toClient string
	events             string
	commands, waits    int64
}

var opNames = []string{"hit", "miss", "failure", "write", "add", "not-added", "ttl", "delete", "increment", "touch"}

func newConversation(config Config, chunkSize int) *conversation {
	if config.Keys == nil {
		config.Keys = keystats.New()
	}
	c := &conversation{observer: config.NewObserver().(*observer), chunkSize: chunkSize}
	c.report = func(batch *keystats.Batch) {
		for _, e := range batch.Events {
			c.events = strings.TrimPrefix(c.events+", "+describe(e), ", ")
		}
		c.commands += batch.Commands
		for _, wait := range batch.Waits {
			c.waits += wait.Count
		}
	}
	return c
}

func describe(e keystats.Event) string {
	text := opNames[e.Op] + " " + string(e.Key)
	if e.Database != 0 {
		text += fmt.Sprint("@", e.Database)
	}
	if e.Size != 0 {
		text += fmt.Sprintf(" %dB", e.Size)
	}
	if e.TTL != 0 {
		text += " " + e.TTL.String()
	}
	if e.Lifetime != e.TTL {
		text += " as " + e.Lifetime.String()
	}
	return text
}

func (c *conversation) send(wire string)    { c.toServer += c.feed(c.Request, wire) }
func (c *conversation) receive(wire string) { c.toClient += c.feed(c.Reply, wire) }

// feed spoils each chunk afterwards, as the proxy's next read does.
func (c *conversation) feed(observe func([]byte) []byte, wire string) string {
	var forwarded strings.Builder
	for chunk := range slices.Chunk([]byte(wire), c.chunkSize) {
		forwarded.Write(observe(chunk))
		clear(chunk)
	}
	return forwarded.String()
}

// forEachSplit plays a conversation in chunks of many sizes, on a clock that stands at the start of 2000.
func forEachSplit(t *testing.T, newConfig func() Config, play func(*testing.T, *conversation)) {
	for _, size := range []int{1, 2, 3, 5, 7, 11, 16, 23, 100, 1 << 20} {
		synctest.Test(t, func(t *testing.T) {
			c := newConversation(newConfig(), size)
			defer c.Close()
			play(t, c)
		})
		if t.Failed() {
			t.Fatalf("in chunks of %d bytes", size)
		}
	}
}

func plain() Config { return Config{} }

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}
