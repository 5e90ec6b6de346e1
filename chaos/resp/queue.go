package resp

import (
	"slices"
	"time"
)

// A command is what is kept of a request until its reply comes.
type command struct {
	spec *commandSpec
	sent time.Duration // since the connection began
	keys int           // how many of its queue's keys are its own and still there
	// number is the database of SELECT, or how many confirmations a subscription is still owed.
	number        int64
	ttl, lifetime time.Duration // as in keystats.Event
	subcommand    string        // of verbTopology, in upper case
	refusal       *Refusal      // the fault that kept it from the server
	options       options
	fields        uint32 // as in keystats.Event
}

// options are what a command's arguments, or its fate, add to its spec.
type options uint16

const (
	ifAbsent    options = 1 << iota // NX
	conditional                     // XX, IFEQ and the like
	returnsOld                      // GET
	keepsTTL                        // KEEPTTL
	blocking
	silent      // after CLIENT REPLY OFF or SKIP, so it gets no reply
	stretched   // it asks for a TTL, and ttl_scale is to be taken out of the answer
	givenUp     // its lookups were counted as failures, since they waited too long
	everything  // it unsubscribes from all that there is
	hasDeadline // it sets a TTL, which may be in the past
)

func (c *command) has(o options) bool { return c.options&o != 0 }

func (c *command) isLookup() bool {
	verb := c.spec.verb
	return verb >= verbGet && verb <= verbGetAll || verb == verbGetSet || c.has(returnsOld)
}

// A keyInfo describes a key in a queue, and the value that its command writes there.
type keyInfo struct {
	length    int
	valueSize int64
	valueHash uint64
}

// A queue holds commands and their keys in order, in three flat buffers that are used again.
type queue struct {
	commands fifo[command]
	keys     fifo[keyInfo]
	names    fifo[byte]
}

// maxQueueBytes bounds a connection's queue. It is enough for 100,000 commands without a reply.
const maxQueueBytes = 16 << 20

func (q *queue) isFull() bool {
	const commandSize, keyInfoSize = 80, 24
	return q.commands.len()*commandSize+q.keys.len()*keyInfoSize+q.names.len() > maxQueueBytes
}

// first returns the oldest command, or nil.
func (q *queue) first() *command {
	if q.commands.len() == 0 {
		return nil
	}
	return &q.commands.items[q.commands.head]
}

func (q *queue) pushKey(name []byte, info keyInfo) {
	info.length = len(name)
	q.keys.items = append(q.keys.items, info)
	q.names.items = append(q.names.items, name...)
}

func (q *queue) lastKey() *keyInfo { return &q.keys.items[len(q.keys.items)-1] }

// firstKey returns the name of the first command's next key.
func (q *queue) firstKey() []byte { return q.names.rest()[:q.keys.rest()[0].length] }

// popKey takes the first command's next key. The name is valid until compact.
func (q *queue) popKey() ([]byte, keyInfo) {
	name, info := q.firstKey(), q.keys.rest()[0]
	q.first().keys--
	q.keys.head++
	q.names.head += info.length
	return name, info
}

// pop removes the first command, with any keys that it has left.
func (q *queue) pop() {
	for q.first().keys > 0 {
		q.popKey()
	}
	q.commands.head++
}

// copyFirst adds the first command to another queue, and moves its keys there.
func (q *queue) copyFirst(to *queue) {
	to.commands.items = append(to.commands.items, *q.first())
	for q.first().keys > 0 {
		to.pushKey(q.popKey())
	}
}

func (q *queue) clear() {
	for q.first() != nil {
		q.pop()
	}
}

func (q *queue) compact() {
	q.commands.compact()
	q.keys.compact()
	q.names.compact()
}

// A fifo is a slice that is added to at the end, and taken from at head.
type fifo[T any] struct {
	items []T
	head  int
}

func (f *fifo[T]) len() int  { return len(f.items) - f.head }
func (f *fifo[T]) rest() []T { return f.items[f.head:] }

// compact reclaims the room of the items that were taken, once they are the greater part.
func (f *fifo[T]) compact() {
	const worthKeeping = 16 << 10 // items
	switch {
	case f.head <= f.len():
		return
	case cap(f.items) > max(worthKeeping, 4*len(f.items)):
		f.items = slices.Clone(f.rest())
	default:
		f.items = append(f.items[:0], f.rest()...)
	}
	f.head = 0
}
