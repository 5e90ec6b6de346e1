package proxy

import (
	"math/rand/v2"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"
)

const (
	// heldChunks is how many reads one link holds before it pushes back.
	heldChunks = 1024
	// slicesPerSecond is how finely a throttled reply is cut up.
	slicesPerSecond = 100
)

// A toxic applies a proxy's activeToxics to one direction of all its connections.
type toxic struct {
	proxy     *Proxy
	onReplies bool
}

// NewState is called by toxiproxy from within startLinks. It is not told which
// connection the link is for, so it takes that from Proxy.starting.
func (t *toxic) NewState() any { return &linkState{conn: t.proxy.starting} }

// Pipe runs until the link's source ends. Nothing interrupts it, since the
// chain never changes.
func (t *toxic) Pipe(stub *toxics.ToxicStub) {
	defer stub.Close()
	link := stub.State.(*linkState)
	for chunk := range stub.Input {
		// The faults may change while a chunk waits. What is left of it then starts over.
		for done := false; !done; {
			active := t.proxy.active.Load()
			slowed := t.onReplies && (active.Delay > 0 || active.Jitter > 0 || active.BytesPerSecond > 0)
			switch {
			case active.Hold:
				link.wait(active, nil)
				done = link.isClosed() // and the chunk is dropped
			case slowed && !link.isClosed():
				done = link.sendSlowly(active, chunk, stub.Output)
			default:
				stub.Output <- chunk
				done = true
			}
		}
	}
}

// A linkState is the toxic's state for one direction of one connection.
type linkState struct {
	*conn
	active    *activeToxics // what random and busyUntil belong to
	random    *rand.Rand
	busyUntil time.Time // when the throttled link has sent all that it was given
}

// sendSlowly sends the chunk late and throttled. If the faults change or the
// connection closes first, it returns false and leaves the rest in chunk.
func (l *linkState) sendSlowly(active *activeToxics, chunk *stream.StreamChunk, out chan<- *stream.StreamChunk) bool {
	if l.active != active {
		l.active, l.busyUntil = active, time.Now()
		l.random = rand.New(rand.NewPCG(active.Seed, l.number))
	}
	// Timed from arrival, so that the delays of pipelined replies overlap.
	due := chunk.Timestamp.Add(active.drawDelay(l.random))
	for len(chunk.Data) > 0 {
		n := len(chunk.Data)
		if active.BytesPerSecond > 0 {
			n = min(n, int(active.BytesPerSecond/slicesPerSecond)+1)
			if due.Before(l.busyUntil) {
				due = l.busyUntil
			}
			due = due.Add(active.timeToSend(n))
			l.busyUntil = due
		}
		if left := time.Until(due); left > 0 {
			if fired := l.wait(active, time.After(left)); !fired {
				return false
			}
		}
		out <- &stream.StreamChunk{Data: chunk.Data[:n]}
		chunk.Data = chunk.Data[n:]
	}
	return true
}

// wait reports whether the timer fired before the faults changed or the connection closed.
func (l *linkState) wait(active *activeToxics, timer <-chan time.Time) bool {
	select {
	case <-timer:
		return true
	case <-active.replaced:
	case <-l.closed:
	}
	return false
}
