package proxy

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// A Handshake relays the start of a connection to a server that speaks first and
// punishes a client for breaking that exchange off, as MySQL does. With one, a
// fault meets a new client before the server is dialled, or after Relay, and never
// in between.
type Handshake interface {
	// Relay passes on the handshake up to the server's last message, which it leaves
	// unread for the faults to act on. It fails if the connection cannot go on.
	Relay(client, server *Socket) error
	// Decline ends, without being punished for it, a connection that no client will use.
	Decline(server *Socket)
}

// ErrServerLeft is Relay's error for a server that hung up before either side had spoken, as a
// load balancer does when it has no server to give.
var ErrServerLeft = errors.New("the server hung up before its handshake")

const (
	// MaxBrokenHandshakes is how many clients in a row may leave in the middle of a
	// handshake. After that no greeting is delayed, until one client has finished.
	MaxBrokenHandshakes = 3
	// greetingSize is about the length of a server's first message, in bytes.
	greetingSize = 100
)

// delayGreeting does to a new client what the faults in force would do to the
// server's greeting, and reports whether the client is still there afterwards. The
// server is dialled only then, so it never hears of a client that gave up.
func (p *Proxy) delayGreeting(ctx context.Context, client *Socket) bool {
	arrived := time.Now()
	spoke, stop := client.watch()
	defer stop()
	for ctx.Err() == nil {
		active := p.active.Load()
		var due <-chan time.Time
		switch {
		case active.Reset:
			client.reset()
			return false
		case active.Hold: // it is never due
		case p.brokenHandshakes.Load() >= MaxBrokenHandshakes:
			return true
		default:
			random := rand.New(rand.NewPCG(active.Seed, p.greetings.Add(1)))
			delay := active.drawDelay(random) + active.timeToSend(greetingSize)
			due = time.After(time.Until(arrived.Add(delay)))
		}
		select {
		case <-due:
			return true
		case err := <-spoke: // it left, or it speaks first and so waits for no greeting
			return err == nil
		case <-active.replaced:
		case <-ctx.Done():
		}
	}
	return false
}
