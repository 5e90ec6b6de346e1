package cache

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

// A cuttableLog is one process's way to the database, on which the change log can be put out of reach.
type cuttableLog struct {
	Database
	cut atomic.Bool
}

var errCut = errors.New("the database is cut off")

func (l *cuttableLog) ChangesAfter(ctx context.Context, heard catalog.Cursors) ([]catalog.Changes, error) {
	if l.cut.Load() {
		return nil, errCut
	}
	return l.Database.ChangesAfter(ctx, heard)
}

func (l *cuttableLog) RenewLease(ctx context.Context, peer int64, d time.Duration, heard catalog.Cursors) error {
	if l.cut.Load() {
		return errCut
	}
	return l.Database.RenewLease(ctx, peer, d, heard)
}

// twoProcesses returns two Groups that share only Redis and the database, and the second one's way to the log.
func twoProcesses(t *testing.T, text string) (writer, peer *fixture, log *cuttableLog) {
	c := configOf(t, text)
	c.OtherProcesses = true
	writer = startFixture(t, c)
	log = &cuttableLog{Database: writer.database}
	group, err := NewGroup(t.Context(), writer.config, log, new(counter.Set))
	must(t, err)
	t.Cleanup(group.Close)
	channel := c.changeChannel()
	eventually(t, "both subscribe", func() bool { return writer.redis.PubSubNumSub(channel)[channel] == 2 })
	return writer, &fixture{Group: group, t: t, redis: writer.redis, database: writer.database}, log
}

func TestMessageAloneCarriesUpdatesAndConfirmations(t *testing.T) {
	writer, peer, log := twoProcesses(t, `mitigations: {local_cache: true, bloom: true, invalidation: {strategy: lease}}`)
	log.cut.Store(true) // its lease outlasts the test
	peer.want(0, 1, 1)
	writer.mustWrite(0, 1)
	peer.eventuallyReadsTheWrite()
	writer.mustWrite(0, absent)
	peer.want(0, absent, 1)
}

func TestLogMakesUpForLostMessages(t *testing.T) {
	writer, peer, log := twoProcesses(t, `mitigations: {local_cache: true}`)
	peer.want(0, 1, 1)
	must(t, peer.LoseMessages(t.Context(), 1))
	log.cut.Store(true)
	writer.mustWrite(0, 1)
	peer.want(0, 1, 1) // nothing else tells it
	log.cut.Store(false)
	peer.eventuallyReadsTheWrite()
	eventually(t, "the miss is counted", func() bool { return peer.count(record.ChangesMissed) == 1 })
}

func TestGapBringsThePollForward(t *testing.T) {
	writer, peer, _ := twoProcesses(t, `{service: {changes: {poll: 30s}}, mitigations: {local_cache: true}}`)
	peer.want(0, 1, 1)
	_, err := writer.database.Update(t.Context(), 1)
	must(t, err)
	must(t, writer.store().delete(1))
	must(t, writer.database.LogChanges(t.Context(), catalog.Changes{Writer: 7, Last: 1, IDs: []catalog.ID{1}}))
	writer.redis.Publish(writer.config.changeChannel(), `{"writer": 7, "last": 2, "ids": [2]}`)
	peer.eventuallyReadsTheWrite()
}

func TestSubscriptionOutlivesRedis(t *testing.T) {
	writer, peer, log := twoProcesses(t, `mitigations: {local_cache: true}`)
	log.cut.Store(true)
	writer.redis.Close()
	must(t, writer.redis.Restart())
	peer.want(0, 1, 1)
	eventually(t, "a message arrives", func() bool {
		writer.mustWrite(0, 1)
		p, _ := peer.read(0, 1)
		return p.Version > 1
	})
}

func TestInsertWaitsForAPeerThatHasNotHeard(t *testing.T) {
	for _, mitigations := range []string{
		"bloom: true", "bloom: {shared: true}", "null_cache: true", "null_cache: true, local_cache: true",
	} {
		writer, peer, log := twoProcesses(t, `mitigations: {`+mitigations+`}`)
		peer.want(0, absent, 0)
		log.cut.Store(true)
		writer.down.Store(true) // the delete, the filter's bits and the message are all lost
		ctx, cancel := context.WithTimeout(t.Context(), 2*logInterval)
		if _, err := writer.Serve(ctx, 0, absent, true); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: an insert that a lease holder has not heard of ended with %v", mitigations, err)
		}
		cancel()

		log.cut.Store(false)
		writer.mustWrite(0, absent) // confirmed through the database
		writer.down.Store(false)
		peer.want(0, absent, 2)
	}
}

func TestPeerThatLostItsLeaseDeniesNothing(t *testing.T) {
	for mitigations, want := range map[string]error{
		"bloom: true": errOutOfDate, "bloom: {shared: true}": errOutOfDate, "null_cache: true, local_cache: true": nil,
	} {
		writer, peer, log := twoProcesses(t, `{service: {changes: {lease: 200ms}}, mitigations: {`+mitigations+`}}`)
		isDenied := func(id catalog.ID) bool {
			_, err := peer.read(0, id)
			return errors.Is(err, catalog.ErrNotFound)
		}
		eventually(t, "it is denied", func() bool { return isDenied(absent) })
		log.cut.Store(true)
		writer.down.Store(true)
		writer.mustWrite(0, absent)
		writer.down.Store(false)
		if _, err := peer.read(0, absent); !errors.Is(err, want) {
			t.Errorf("%s: the new product gave %v, want %v", mitigations, err, want)
		}
		peer.want(0, 1, 1)

		log.cut.Store(false)
		eventually(t, "the lease is back", func() bool { return peer.running()[0].mayDeny(absent + 1) })
		peer.want(0, absent, 1)
	}
}

func TestPeerThatLeftHoldsUpNoInsert(t *testing.T) {
	writer, peer, _ := twoProcesses(t, `mitigations: {bloom: true, local_cache: true}`)
	writer.want(0, 1, 1)
	must(t, writer.LoseMessages(t.Context(), 1))
	peer.mustWrite(0, 1)
	peer.Close()
	writer.mustWrite(0, absent) // the lease is longer than the write may take
	writer.eventuallyReadsTheWrite()
}

func TestFilterRefusesWithoutRedisOrAFreeConnection(t *testing.T) {
	r := newFixture(t, `{service: {instances: 2}, database: {connections: 1, query_time: 1s}, mitigations: {bloom: true}}`)
	r.down.Store(true)
	var busy sync.WaitGroup
	defer busy.Wait()
	busy.Go(func() { r.want(0, 1, 1) })
	eventually(t, "the query has begun", func() bool { return r.count(record.DBDemand) == 1 })
	must(t, r.database.LogChanges(t.Context(), catalog.Changes{Writer: 7, Last: 1, IDs: []catalog.ID{2}}))
	eventually(t, "both have polled", func() bool { return r.count(record.ChangesMissed) == 2 })
	r.want(1, absent, 0)
	r.wantCounts(counts{record.BloomRefusals: 1, record.DBDemand: 1})
}

func TestPeerThatFellBehindTheLogStartsAfresh(t *testing.T) {
	r := newFixture(t, `mitigations: {bloom: true, local_cache: true}`)
	r.want(0, 1, 1)
	for _, id := range []catalog.ID{1, absent} {
		_, err := r.database.Update(t.Context(), id)
		must(t, err)
		must(t, r.database.LogChanges(t.Context(), catalog.Changes{Writer: int64(id), Last: 1, IDs: []catalog.ID{id}}))
	}
	r.redis.FlushAll()
	must(t, r.database.TrimChangeLog(t.Context(), -time.Hour))
	if rows, err := r.database.ChangesAfter(t.Context(), nil); len(rows) > 0 || err != nil {
		t.Fatalf("trimming left %v, %v", rows, err)
	}

	receiver := newChangeReceiver(r.running()[0], 7)
	receiver.hasInserts, receiver.readAt = true, time.Now().Add(-logRetention)
	_, err := receiver.catchUp(t.Context())
	must(t, err)
	r.want(0, 1, 2)
	r.want(0, absent, 1)
}

// The flight found no row before the insert, and its instance is told of no writes.
func TestFollowerDoesNotTakeAnOld404(t *testing.T) {
	r := newFixture(t, `{service: {instances: 2}, mitigations: {singleflight: true}}`)
	g := r.gate(1)
	leader := r.readTogether(1, absent, 0)
	eventually(t, "the leader has its answer", func() bool { return g.held.Load() == 1 })
	r.mustWrite(1, absent)
	ctx := &waitSignal{Context: t.Context(), waiting: g.open}
	if _, err := r.Serve(ctx, 0, absent, false); err != nil {
		t.Errorf("the follower got %v", err)
	}
	leader.Wait()
}

// A waitSignal tells when its request first waits.
type waitSignal struct {
	context.Context
	waiting func()
}

func (w *waitSignal) Done() <-chan struct{} {
	w.waiting()
	return w.Context.Done()
}

func TestOnlyPeersWithStateSendChanges(t *testing.T) {
	for _, text := range []string{
		`{service: {instances: 2}, mitigations: {singleflight: true, mutex: true}}`,
		`mitigations: {bloom: true, null_cache: true, local_cache: true}`,
	} {
		r := newFixture(t, text)
		r.mustWrite(0, absent)
		r.Close()
		rows, err := r.database.ChangesAfter(t.Context(), nil)
		must(t, err)
		if len(rows) > 0 {
			t.Errorf("%s: the log has %v", text, rows)
		}
	}
}
