package cache

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// This file and changes_*.go keep instances right, though they share no memory.
// They learn of each other's writes in two ways:
//
//	writer ─ at once ──────> Redis Pub/Sub ───────────────────> every peer    quick, and may be lost
//	       └ within 50 ms ─> the change log in the database ─> polled        slow, and complete
//
// Each instance numbers its own changes, and logs them in that order from one goroutine. So the log has no
// holes, as a shared auto-increment column would whenever commits overtake each other. A peer keeps a cursor
// for each writer, which only a change that follows on from it can move. What a message did not bring, the
// next poll does, and a message that shows a gap brings that poll forward.
//
// An update is acknowledged without waiting for any of this, so a peer's local copy is stale until it hears.
// An insert cannot be, since a peer's filter or null marker would turn the new product into a 404.
//
// Invariant: once an insert is acknowledged, no instance denies the product. Three rules give that.
//
//  1. An instance denies a product without asking the database only while it holds a lease, and has not heard of
//     a write to that product (inserts.go).
//  2. To get a lease it notes the time, records the lease in the database, and then reads the log to its end.
//     It counts the lease from the time noted, so the lease ends for it before it ends in the database.
//  3. A writer logs the insert, and then reads who holds a lease. It acknowledges once each of those has
//     confirmed that it heard, or has lost its lease.
//
// Each side writes and then reads what the other wrote, so one of them sees the other. If the writer saw no
// lease of a peer's, any lease that the peer holds from then on was recorded after the insert was logged, and so
// was not used until the peer had read it. This needs clocks that run at the same rate to within leaseMargin,
// and a database whose clock does not jump forward.
//
// Redis has no part in the invariant. Without it, confirmations come by the table of leases, an insert takes
// about one poll, and the filters go on refusing. An instance that dies holds up inserts until its lease ends.

// ChangeSettings say how instances catch up on each other's writes.
type ChangeSettings struct {
	Poll  time.Duration `yaml:"poll" default:"250ms" min:"10ms" max:"30s" doc:"How often an instance reads the change log; about how long a local copy is stale when a message is lost."`
	Lease time.Duration `yaml:"lease" default:"10s" min:"100ms" max:"1m" doc:"How long bloom and null_cache go on denying products without reaching the database, and how long an instance that died holds up inserts."`
}

// A ChangeLog is the part of the database through which instances catch up. Package db documents the methods.
type ChangeLog interface {
	LogChanges(ctx context.Context, c catalog.Changes) error
	ChangesAfter(ctx context.Context, heard catalog.Cursors) ([]catalog.Changes, error)
	TrimChangeLog(ctx context.Context, age time.Duration) error
	RenewLease(ctx context.Context, peer int64, d time.Duration, heard catalog.Cursors) error
	EndLease(ctx context.Context, peer int64) error
	LeaseHolders(ctx context.Context) (map[int64]catalog.Cursors, error)
}

const (
	// logInterval is how long updates are gathered into one row of the log.
	logInterval = 50 * time.Millisecond
	// logRetention is how long the log keeps a change. An instance that has not read it for half of that starts afresh.
	logRetention = 2 * time.Minute
	// leaseMargin is the share of a lease that its holder leaves unused.
	leaseMargin = 0.01
)

// hasPeers reports whether there can be more than one instance.
func (c Config) hasPeers() bool { return c.Instances > 1 || c.OtherProcesses }

// deniesProducts reports whether some mitigation may give a 404 without asking the database.
func (c Config) deniesProducts() bool {
	m := c.possible()
	return m.Bloom != nil || m.NullCache != nil
}

// SendsChanges reports whether instances tell each other of writes. They do not if there is only one, or if
// none keeps anything that a write could make wrong.
func (c Config) SendsChanges() bool {
	return c.hasPeers() && (c.deniesProducts() || c.possible().LocalCache != nil)
}

// ChangeLogConnections is how many connections to the database a Group wants for the change log.
func (c Config) ChangeLogConnections() int {
	if !c.SendsChanges() {
		return 0
	}
	const perInstance, most = 2, 8 // one for its sender and one for its receiver, both mostly idle
	return min(perInstance*c.Instances, most)
}

func (c Config) changeChannel() string { return c.prefix() + "changes" }

// A changeMessage is what goes by Pub/Sub: an instance's latest changes, and its confirmations of others' inserts.
type changeMessage struct {
	catalog.Changes
	Heard catalog.Cursors `json:"heard,omitempty"`
}

// followChanges sets up what the instance needs in order to know of writes. It comes after the mitigations' prepare.
func (in *instance) followChanges() {
	config := in.group.config
	switch {
	case config.SendsChanges():
		name := 1 + rand.Int64N(math.MaxInt64) // not from the seed, which other processes have too
		in.sender = startChangeSender(in, name)
		in.onStart = append(in.onStart, newChangeReceiver(in, name).start)
	case config.deniesProducts():
		in.onStart = append(in.onStart, func(ctx context.Context) error {
			err := in.loadInserts(ctx)
			if err == nil {
				in.inserts.leaseForGood() // every write goes through this instance
			}
			return err
		})
	}
}

// hear brings the instance's memory up to date with a write through any instance.
func (in *instance) hear(id catalog.ID) {
	if in.awaitsPeers(id) {
		in.inserts.add(id)
	}
	// The innermost layer hears first, so that an outer one cannot refill itself from one that has not.
	for _, hook := range slices.Backward(in.onWrite) {
		hook(id)
	}
}

// awaitsPeers reports whether a write to the product is one that rule 3 applies to. That is any write outside
// the first catalogue, not only the one that inserts the row, since that one may have gone unacknowledged.
func (in *instance) awaitsPeers(id catalog.ID) bool { return in.denies && !in.group.catalog.Has(id) }

// announce tells this instance of a change at once, and its peers soon. It returns the change's number.
func (in *instance) announce(id catalog.ID) (number int64) {
	in.hear(id)
	if in.sender == nil {
		return 0
	}
	return in.sender.send(id)
}

// awaitAcknowledgeable returns nil once a write that was announced under that number may be acknowledged.
func (in *instance) awaitAcknowledgeable(ctx context.Context, id catalog.ID, number int64) error {
	if in.ctx.Err() != nil {
		return ErrDown // it was announced too late for the instances that follow a restart to hear of it
	}
	if in.sender == nil || !in.awaitsPeers(id) {
		return nil
	}
	if err := in.sender.awaitConfirmed(ctx, number); err != nil {
		return fmt.Errorf("wait for every instance to hear of product %d: %w", id, err)
	}
	return nil
}

// withLogTimeout bounds statements on the log, so that a connection that has gone silent costs no lease.
func (in *instance) withLogTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, max(in.group.config.Changes.Lease/2, time.Second))
}

// A wakeup asks a background task for another round. Requests that come during a round count as one.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (w wakeup) request() {
	select {
	case w <- struct{}{}:
	default:
	}
}
