package proxy

import (
	"math/rand/v2"
	"slices"
	"time"
)

// An Impairment is what one fault does to the traffic through a proxy.
type Impairment struct {
	// Each chunk of a reply is delayed by Delay, plus or minus up to Jitter, drawn from Seed.
	Delay, Jitter time.Duration
	Seed          uint64
	// BytesPerSecond limits the replies of each connection. 0 is no limit.
	BytesPerSecond int64
	// Hold keeps back everything, in both directions.
	Hold bool
	// Reset resets a connection as soon as its client sends anything, or waits for a greeting.
	Reset bool
}

// Apply puts the impairment in force on a proxy until it is undone.
func (i Impairment) Apply(p *Proxy) (undo func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setImpairments(append(p.impairments, &i))
	return func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.setImpairments(slices.DeleteFunc(p.impairments, func(other *Impairment) bool { return other == &i }))
		return nil
	}
}

// setImpairments replaces the activeToxics. The caller holds mu.
func (p *Proxy) setImpairments(all []*Impairment) {
	p.impairments = all
	previous := p.active.Swap(combine(all))
	close(previous.replaced)
}

func (i Impairment) drawDelay(random *rand.Rand) time.Duration {
	return i.Delay - i.Jitter + time.Duration(random.Int64N(int64(2*i.Jitter)+1))
}

// timeToSend is how long the bandwidth limit, if there is one, makes this many bytes take.
func (i Impairment) timeToSend(bytes int) time.Duration {
	if i.BytesPerSecond == 0 {
		return 0
	}
	return time.Duration(bytes) * time.Second / time.Duration(i.BytesPerSecond)
}

// activeToxics is the sum of the impairments in force. It is replaced, never changed.
type activeToxics struct {
	Impairment
	replaced chan struct{} // closed when it is no longer in force
}

func (a *activeToxics) impaired() bool { return a.Impairment != Impairment{} }

// combine adds up the delays, and takes the lowest bandwidth.
func combine(all []*Impairment) *activeToxics {
	sum := &activeToxics{replaced: make(chan struct{})}
	for _, i := range all {
		sum.Delay += i.Delay
		sum.Jitter += i.Jitter
		sum.Seed ^= i.Seed
		sum.Hold = sum.Hold || i.Hold
		sum.Reset = sum.Reset || i.Reset
		if i.BytesPerSecond > 0 && (sum.BytesPerSecond == 0 || i.BytesPerSecond < sum.BytesPerSecond) {
			sum.BytesPerSecond = i.BytesPerSecond
		}
	}
	return sum
}
