package resp

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
)

const (
	// overdueAfter is how long a lookup waits before it counts as failed. A client with no timeout would
	// otherwise show no lookup at all while Redis is silent, and only hits afterwards.
	overdueAfter = 2 * time.Second
	// halfCloseGrace tells a client that shuts down its side straight after its last command, and still
	// reads the replies, from one that has timed out. On the wire they look the same.
	halfCloseGrace = time.Millisecond
)

// setWatchdog makes sure that checkOverdue will run, if any command is waiting.
func (o *observer) setWatchdog() {
	if o.watchdog == nil && o.Keys != nil && o.waiting.first() != nil {
		o.watchdog = time.AfterFunc(overdueAfter/4, o.checkOverdue)
	}
}

func (o *observer) checkOverdue() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.watchdog = nil
	o.failOlderThan(overdueAfter)
	o.setWatchdog()
}

// IsWaiting implements keystats.Conn.
func (o *observer) IsWaiting(sentBy time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range o.waiting.commands.rest() {
		if c.has(blocking) || c.sent > sentBy.Sub(o.began) {
			break // what waits behind a blocking command was meant to
		}
		if !c.has(givenUp | silent) {
			return true
		}
	}
	return false
}

// EndRequests implements proxy.HalfCloseObserver.
func (o *observer) EndRequests() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timedOut = o.failOlderThan(halfCloseGrace)
}

// failOlderThan reports whether any command has waited that long.
func (o *observer) failOlderThan(age time.Duration) bool {
	o.now = time.Since(o.began)
	sentBy := o.now - age
	first := o.waiting.first()
	if first == nil || max(first.sent, o.unblocked) > sentBy {
		return false
	}
	waiting := o.waiting.commands.rest()
	// What waits behind a blocking command was meant to.
	end := slices.IndexFunc(waiting, func(c command) bool { return c.sent > sentBy || c.has(blocking) })
	if end < 0 {
		end = len(waiting)
	}
	o.failAll(&o.queued)
	o.failFirst(&o.waiting, end)
	o.flush()
	return true
}

func (o *observer) failAll(q *queue) { o.failFirst(q, q.commands.len()) }

// failFirst counts the lookups among the first n commands of a queue as failures, each only once.
// They stay in the queue, so that the replies still pair up if they come.
func (o *observer) failFirst(q *queue, n int) {
	commands, keys, names := q.commands.rest(), q.keys.rest(), q.names.rest()
	for i := range commands[:n] {
		c := &commands[i]
		fails := c.isLookup() && !c.has(givenUp|silent)
		if fails {
			o.batch.GaveUpAfter = max(o.batch.GaveUpAfter, o.now-c.sent)
		}
		for _, key := range keys[:c.keys] {
			if fails {
				o.emit(keystats.Event{Op: keystats.Failure, Key: names[:key.length]})
			}
			names = names[key.length:]
		}
		keys = keys[c.keys:]
		c.options |= givenUp
	}
}
