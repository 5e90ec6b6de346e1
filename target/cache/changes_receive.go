package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

const (
	// renewalsPerLease leaves most of a lease in hand whenever the database stops answering.
	renewalsPerLease = 10
	// subscriptionSilence is how long a subscription may be silent before it is pinged, and then before it is replaced.
	subscriptionSilence = time.Second
	// resubscribePause spaces out the attempts to subscribe while Redis is down.
	resubscribePause = 100 * time.Millisecond
)

// A changeReceiver tells one instance of its peers' changes, from Pub/Sub and from the log, and renews its lease.
type changeReceiver struct {
	in       *instance
	name     int64
	settings ChangeSettings
	sawGap   wakeup
	missed   *atomic.Int64

	mu               sync.Mutex
	heard            catalog.Cursors
	heardAt          map[int64]time.Time // when each cursor last moved
	owesConfirmation bool                // of an insert, in the table of leases

	// Only catchUp uses these.
	readAt, renewedAt, trimmedAt time.Time
	hasInserts                   bool // those from before what the log still holds
}

func newChangeReceiver(in *instance, name int64) *changeReceiver {
	now := time.Now()
	r := &changeReceiver{
		in: in, name: name, settings: in.group.config.Changes, sawGap: newWakeup(),
		missed: in.group.counts.Of(record.ChangesMissed),
		heard:  catalog.Cursors{}, heardAt: map[int64]time.Time{}, readAt: now, trimmedAt: now,
	}
	in.runInBackground(r.keepSubscribed)
	return r
}

// start catches up once, and goes on doing so in the background.
func (r *changeReceiver) start(ctx context.Context) error {
	if _, err := r.catchUp(ctx); err != nil {
		return fmt.Errorf("read the change log: %w", err)
	}
	r.in.runInBackground(r.keepPolling)
	return nil
}

func (r *changeReceiver) keepSubscribed(ctx context.Context) {
	for {
		r.listen(ctx)
		if sleep(ctx, resubscribePause) != nil {
			return
		}
	}
}

// listen subscribes, and returns when the subscription fails.
func (r *changeReceiver) listen(ctx context.Context) {
	subscription := r.in.redis.universal.Subscribe(ctx, r.in.group.config.changeChannel())
	defer subscription.Close()
	stopClosing := context.AfterFunc(ctx, func() { _ = subscription.Close() }) // a read does not notice ctx
	defer stopClosing()
	for pinged := false; ; {
		received, err := subscription.ReceiveTimeout(ctx, subscriptionSilence)
		needsPing := errors.Is(err, os.ErrDeadlineExceeded) && !pinged
		if needsPing {
			err = subscription.Ping(ctx)
		}
		if err != nil {
			return
		}
		pinged = needsPing
		if message, ok := received.(*redis.Message); ok && !r.in.group.losesMessage() {
			r.receive(message.Payload)
		}
	}
}

func (r *changeReceiver) receive(payload string) {
	var message changeMessage
	if json.Unmarshal([]byte(payload), &message) != nil || message.Writer == r.name {
		return
	}
	if number, forUs := message.Heard[r.name]; forUs {
		r.in.sender.confirmedBy(message.Writer, number)
	}
	if len(message.IDs) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if message.First() <= r.heard[message.Writer]+1 {
		r.follow(message.Changes)
		return
	}
	// These are worth knowing now. The cursor stays before the gap, so the log will bring them again.
	for _, id := range message.IDs {
		r.in.hear(id)
	}
	r.sawGap.request()
}

// follow hears the changes that lie past their writer's cursor, moves it, and returns how many they were. It needs mu.
func (r *changeReceiver) follow(c catalog.Changes) int64 {
	unheard := min(c.Last-r.heard[c.Writer], int64(len(c.IDs)))
	if unheard <= 0 {
		return 0
	}
	ids := c.IDs[int64(len(c.IDs))-unheard:]
	for _, id := range ids {
		r.in.hear(id)
	}
	r.heard[c.Writer], r.heardAt[c.Writer] = c.Last, time.Now()
	if slices.ContainsFunc(ids, r.in.awaitsPeers) {
		r.in.sender.confirm(c.Writer, c.Last)
		r.owesConfirmation = true // that message may be lost too
	}
	return unheard
}

func (r *changeReceiver) keepPolling(ctx context.Context) {
	interval := r.settings.Poll
	if r.in.denies {
		interval = min(interval, r.settings.Lease/renewalsPerLease)
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-r.sawGap:
			_ = sleep(ctx, logInterval) // until its writer has logged what is missing
		case <-ctx.Done():
			return
		}
		missed, _ := r.catchUp(ctx) // the next round tries again, and the lease ends if none succeeds
		r.missed.Add(missed)
		r.trim(ctx)
	}
}

// catchUp reads the log to its end, and returns how many changes that brought. It keeps rule 2 of changes.go.
func (r *changeReceiver) catchUp(ctx context.Context) (missed int64, err error) {
	began := time.Now()
	renews := r.in.denies && began.Sub(r.renewedAt) >= r.settings.Lease/renewalsPerLease
	if renews {
		if err := r.recordLease(ctx); err != nil {
			return 0, err
		}
	}
	missed, err = r.readLog(ctx)
	if err != nil {
		return 0, err
	}
	if r.in.denies && !r.hasInserts {
		if err := r.in.loadInserts(ctx); err != nil {
			return missed, err
		}
		r.hasInserts = true
	}
	if renews {
		r.renewedAt = began
		r.in.inserts.leaseUntil(began.Add(time.Duration(float64(r.settings.Lease) * (1 - leaseMargin))))
	}
	r.mu.Lock()
	owesConfirmation := r.owesConfirmation
	r.mu.Unlock()
	if owesConfirmation {
		err = r.recordLease(ctx)
	}
	return missed, err
}

// recordLease writes the instance's row in the table of leases, which also confirms all that it has heard.
func (r *changeReceiver) recordLease(ctx context.Context) error {
	ctx, cancel := r.in.withLogTimeout(ctx)
	defer cancel()
	r.mu.Lock()
	heard := maps.Clone(r.heard)
	r.owesConfirmation = false // if this fails, the next renewal carries it
	r.mu.Unlock()
	return r.in.group.db.RenewLease(ctx, r.name, r.settings.Lease, heard)
}

func (r *changeReceiver) readLog(ctx context.Context) (missed int64, err error) {
	ctx, cancel := r.in.withLogTimeout(ctx)
	defer cancel()
	r.mu.Lock()
	cursors := maps.Clone(r.heard)
	r.mu.Unlock()
	cursors[r.name] = math.MaxInt64
	began := time.Now()
	rows, err := r.in.group.db.ChangesAfter(ctx, cursors)
	if err != nil {
		return 0, err
	}
	if time.Since(r.readAt) > logRetention/2 {
		// Changes may have been trimmed unheard. No lease is as long as this, so nothing is denied meanwhile.
		r.hasInserts = false
		for _, hook := range r.in.onLostChanges {
			hook()
		}
	}
	r.readAt = began

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, row := range rows {
		missed += r.follow(row)
	}
	return missed, nil
}

// trim now and then removes old rows from the log, and the cursors of writers that have none left there.
func (r *changeReceiver) trim(ctx context.Context) {
	if time.Since(r.trimmedAt) < logRetention/2 {
		return
	}
	r.trimmedAt = time.Now()
	ctx, cancel := r.in.withLogTimeout(ctx)
	defer cancel()
	if r.in.group.db.TrimChangeLog(ctx, logRetention) != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for writer, at := range r.heardAt {
		if time.Since(at) > 2*logRetention {
			delete(r.heard, writer)
			delete(r.heardAt, writer)
		}
	}
}
