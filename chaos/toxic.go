package chaos

import (
	"math/rand/v2"
	"slices"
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

// An effect is what one fault does to the traffic through a proxy.
type effect struct {
	delay, jitter time.Duration
	seed          uint64
	rate          int64 // bytes a second for each connection; 0 is no limit
	hold, reset   bool
}

// weather is the sum of the effects in force. It is replaced, never changed.
type weather struct {
	effect
	over chan struct{} // closed when it is replaced
}

func combine(effects []*effect) *weather {
	w := &weather{over: make(chan struct{})}
	for _, e := range effects {
		w.delay += e.delay
		w.jitter += e.jitter
		w.seed ^= e.seed
		w.hold = w.hold || e.hold
		w.reset = w.reset || e.reset
		if e.rate > 0 && (w.rate == 0 || e.rate < w.rate) {
			w.rate = e.rate
		}
	}
	return w
}

// greetingDelay is how long the nth greeting takes to reach its client.
func (e effect) greetingDelay(n uint64) time.Duration {
	delay := e.drawDelay(rand.New(rand.NewPCG(e.seed, n)))
	if e.rate > 0 {
		delay += greetingSize * time.Second / time.Duration(e.rate)
	}
	return delay
}

func (e effect) drawDelay(random *rand.Rand) time.Duration {
	return e.delay - e.jitter + time.Duration(random.Int64N(int64(2*e.jitter)+1))
}

// impose puts the effect in force on a proxy until it is undone.
func (e effect) impose(p *Proxy) (undo func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.effects = append(p.effects, &e)
	close(p.weather.Swap(combine(p.effects)).over)
	return func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.effects = slices.DeleteFunc(p.effects, func(other *effect) bool { return other == &e })
		close(p.weather.Swap(combine(p.effects)).over)
		return nil
	}
}

// A toxic applies a proxy's weather to one direction of its connections.
type toxic struct {
	proxy   *Proxy
	replies bool
}

// NewState is called by toxiproxy as a link starts, under the proxy's lock.
func (t *toxic) NewState() any { return &flow{conn: t.proxy.starting} }

// Pipe runs until the link's source ends. Nothing interrupts it, since the
// chain never changes.
func (t *toxic) Pipe(stub *toxics.ToxicStub) {
	defer stub.Close()
	f := stub.State.(*flow)
	for chunk := range stub.Input {
		for chunk != nil {
			w := t.proxy.weather.Load()
			switch {
			case w.hold:
				if f.wait(w, nil); f.isClosed() {
					chunk = nil
				}
			case t.replies && (w.delay > 0 || w.jitter > 0 || w.rate > 0) && !f.isClosed():
				chunk = f.trickle(w, chunk, stub.Output)
			default:
				stub.Output <- chunk
				chunk = nil
			}
		}
	}
}

// A flow is the toxic's state for one link.
type flow struct {
	*conn
	under  *weather // what random and free belong to
	random *rand.Rand
	free   time.Time // when the throttled line has sent all it was given
}

// trickle sends the chunk late and slowly. If the weather changes or the
// connection closes first, it returns what is left.
func (f *flow) trickle(w *weather, chunk *stream.StreamChunk, out chan<- *stream.StreamChunk) *stream.StreamChunk {
	if f.under != w {
		f.under, f.random, f.free = w, rand.New(rand.NewPCG(w.seed, f.number)), time.Now()
	}
	// Timed from arrival, so that the delays of pipelined replies overlap.
	due := chunk.Timestamp.Add(w.drawDelay(f.random))
	for len(chunk.Data) > 0 {
		n := len(chunk.Data)
		if w.rate > 0 {
			n = min(n, int(w.rate/slicesPerSecond)+1)
			if due.Before(f.free) {
				due = f.free
			}
			due = due.Add(time.Duration(n) * time.Second / time.Duration(w.rate))
			f.free = due
		}
		if left := time.Until(due); left > 0 && !f.wait(w, time.After(left)) {
			return chunk
		}
		out <- &stream.StreamChunk{Data: chunk.Data[:n]}
		chunk.Data = chunk.Data[n:]
	}
	return nil
}

// wait reports whether the timer fired with the weather and connection as they were.
func (f *flow) wait(w *weather, timer <-chan time.Time) bool {
	select {
	case <-timer:
		return true
	case <-w.over:
	case <-f.closed:
	}
	return false
}

func (f *flow) isClosed() bool {
	select {
	case <-f.closed:
		return true
	default:
		return false
	}
}
