package external

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

const (
	// limitsMaxAge is how long one reading of a server's connections is relied on.
	limitsMaxAge = 100 * time.Millisecond
	// closingTime is how long a server may go on counting connections that were closed.
	closingTime = 250 * time.Millisecond
)

// A connectionGate keeps the service's pool from taking the last connections of
// a user's database. The check before a run cannot: a pool grows when the load
// needs it and again after a fault, by when others may have taken its room.
type connectionGate struct {
	read func(context.Context) ([]connectionLimit, error)
	stop func(error) // ends the run, since a smaller pool would model another database

	logins    sync.WaitGroup
	loggingIn atomic.Int64

	mu      sync.Mutex
	limits  []connectionLimit
	readAt  time.Time
	unseen  int // our connections that limits may not include
	refusal error
}

// admit is a proxy.Gate. Once it has refused a connection, it refuses them all.
func (g *connectionGate) admit() (done func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.refusal != nil {
		return nil, g.refusal
	}
	if time.Since(g.readAt) > limitsMaxAge {
		g.refresh()
	}
	if checkHeadroom(g.limits, g.unseen+1) != nil {
		// That count may hold a login twice, or connections that a fault has closed.
		g.logins.Wait()
		g.refresh()
	}
	if checkHeadroom(g.limits, 1) != nil {
		time.Sleep(closingTime)
		g.refresh()
	}
	g.refusal = checkHeadroom(g.limits, 1)
	if g.refusal != nil {
		g.stop(g.refusal)
		return nil, g.refusal
	}

	g.unseen++
	g.loggingIn.Add(1)
	g.logins.Add(1)
	return func() {
		g.loggingIn.Add(-1)
		g.logins.Done()
	}, nil
}

func (g *connectionGate) refresh() {
	ctx, cancel := context.WithTimeout(context.Background(), lifecycle.DialTimeout)
	defer cancel()
	g.unseen = int(g.loggingIn.Load())
	// A server that does not answer is in an outage, which the service must meet for itself.
	g.limits, _ = g.read(ctx)
	g.readAt = time.Now()
}

// checkHeadroom says why a run must stop, if a limit is nearly reached with this many more connections.
func checkHeadroom(limits []connectionLimit, more int) error {
	for _, l := range limits {
		after := l
		after.inUse += more
		if after.nearlyFull() {
			return fmt.Errorf("stopped before your database ran out of connections: %s is %d, with %d in use",
				l.name, l.limit, l.inUse)
		}
	}
	return nil
}
