package cache

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// awaitCount waits until a counter has reached n.
func (r *fixture) awaitCount(m record.Metric, n int64) {
	r.t.Helper()
	eventually(r.t, "enough "+string(m)+" are counted", func() bool { return r.count(m) >= n })
}

func (r *fixture) wantRefused(id catalog.ID, write bool) {
	r.t.Helper()
	if _, err := r.serve(0, id, write); !errors.Is(err, errBulkheadFull) {
		r.t.Errorf("product %d (write: %t): %v, want it refused", id, write, err)
	}
}

func TestBulkheadRefusesQueriesOverItsLimit(t *testing.T) {
	r := newFixture(t, `{cache: {preload: 10}, service: {instances: 2},
		mitigations: {db_concurrency: {queries: 4}, breaker: {failures: 1, db_cooldown: 10m}}}`)
	slow := r.gate(2)
	var reads sync.WaitGroup
	reads.Go(func() { r.want(0, 50, 1) })
	reads.Go(func() { r.want(0, 51, 1) })
	r.awaitCount(record.DBQueries, 2)

	r.wantRefused(52, false)
	r.wantRefused(1, true)
	r.want(0, 1, 1)  // a cached read, of the product that was not written
	r.want(1, 53, 1) // the other instance has places of its own
	slow.open()
	reads.Wait()
	r.want(0, 52, 1) // the places are free again, and the breaker has not opened
	r.wantCounts(counts{record.DBShed: 2, record.DBDemand: 4, record.DBWrites: 0})
}

func TestBulkheadCountsQueriesThatNoRequestWaitsFor(t *testing.T) {
	for name, query := range map[string]func(ctx context.Context, r *fixture){
		"one that outlives its request": func(ctx context.Context, r *fixture) { _, _ = r.Serve(ctx, 0, 50, false) },
		"one in the background":         func(ctx context.Context, r *fixture) { r.WarmTop(ctx, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, `{cache: {preload: 0}, mitigations: {db_concurrency: {queries: 1}}}`)
			slow := r.gate(1)
			ctx, cancel := context.WithCancel(t.Context())
			var running sync.WaitGroup
			running.Go(func() { query(ctx, r) })
			r.awaitCount(record.DBQueries, 1)
			cancel()
			r.wantRefused(51, false)
			slow.open()
			running.Wait()
			r.want(0, 51, 1)
		})
	}
}

func TestBulkheadBoundsTheWorkersBehindOneQuery(t *testing.T) {
	for name, c := range map[string]struct {
		mitigation string
		redisDown  bool
	}{
		"followers":               {"singleflight: true", false},
		"followers without Redis": {"singleflight: true", true},
		"losers":                  {"mutex: {ttl: 1m, wait: 5ms, attempts: 10000}", false},
		"losers without Redis":    {"mutex: true", true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, `{cache: {preload: 10}, service: {workers: 10},
				mitigations: {db_concurrency: true, `+c.mitigation+`}}`)
			r.down.Store(c.redisDown)
			slow := r.gate(1)
			var reads sync.WaitGroup
			read := func() {
				if _, err := r.read(0, 50); err != nil && !errors.Is(err, errBulkheadFull) {
					t.Errorf("got %v, want the product or a refusal", err)
				}
			}
			reads.Go(read)
			r.awaitCount(record.DBQueries, 1)
			for range 19 {
				reads.Go(read)
			}
			r.awaitCount(record.DBShed, 15) // half of the ten workers wait
			r.down.Store(false)
			r.readTogether(20, 1, 1).Wait() // cached reads are never refused
			slow.open()
			reads.Wait()
			r.wantCounts(counts{record.DBShed: 15, record.DBDemand: 1})
		})
	}
}

// connected returns the context of a request whose client can hang up.
func connected(t *testing.T) (request context.Context, hangUp func()) {
	client, hangUp := context.WithCancel(t.Context())
	request, cancel := context.WithTimeout(t.Context(), longWait)
	t.Cleanup(cancel)
	return context.WithValue(request, ClientKey{}, client), hangUp
}

func (r *fixture) wantDropped(ctx context.Context, write bool) {
	r.t.Helper()
	if p, err := r.Serve(ctx, 0, 1, write); !errors.Is(err, errAbandoned) {
		r.t.Errorf("product 1 (write: %t): %.40q, %v; want it dropped", write, p.Body, err)
	}
}

func TestAbandonedRequestsAreDroppedAsTheyLeaveTheQueue(t *testing.T) {
	hungUp, hangUp := connected(t)
	hangUp()
	late, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()

	r := newFixture(t, `mitigations: {drop_abandoned: true, fallback: true}`)
	for _, ctx := range []context.Context{hungUp, late} {
		r.wantDropped(ctx, false)
		r.wantDropped(ctx, true)
	}
	r.wantCounts(counts{record.Dropped: 4, record.RedisHits: 0, record.DBWrites: 0})

	unprotected := newFixture(t, `{}`)
	_, err := unprotected.Serve(hungUp, 0, 1, true)
	must(t, err)
}

// The client leaves during its lookup in Redis. Neither the fallback nor the breaker may act on the drop.
func TestAbandonedRequestsAreDroppedBeforeTheDatabase(t *testing.T) {
	r := newFixtureThatRead(t, 1, 100, `{cache: {preload: 0},
		mitigations: {drop_abandoned: true, fallback: {snapshot: 100%}, breaker: {failures: 1, db_cooldown: 10m}}}`)
	ctx, hangUp := connected(t)
	r.spy.Store(new(func(string, []string) { hangUp() }))
	r.wantDropped(ctx, false)
	r.want(0, 1, 1)
	r.wantCounts(counts{record.Dropped: 1, record.DBDemand: 1, record.DBShed: 0, record.FallbackSnapshot: 0})
}

func TestFollowersTakeOverFromADroppedLeader(t *testing.T) {
	r := newFixture(t, `{cache: {preload: 0}, mitigations: {drop_abandoned: true, singleflight: true}}`)
	inRedis := newGate(t, 1)
	r.spy.Store(new(func(string, []string) { inRedis.pass() }))
	leader, hangUp := connected(t)
	var reads sync.WaitGroup
	reads.Go(func() { r.wantDropped(leader, false) })
	eventually(t, "the leader is in Redis", func() bool { return inRedis.held.Load() > 0 })

	follower := &waitingContext{Context: t.Context(), waits: make(chan struct{}, 1)}
	reads.Go(func() {
		if p, err := r.Serve(follower, 0, 1, false); err != nil || p.Version != 1 {
			t.Errorf("the follower got %.40q, %v", p.Body, err)
		}
	})
	<-follower.waits
	hangUp()
	inRedis.open()
	reads.Wait()
	r.wantCounts(counts{record.Dropped: 1, record.DBQueries: 1})
}

// A waitingContext tells when its request begins to wait.
type waitingContext struct {
	context.Context
	waits chan struct{}
}

func (c *waitingContext) Done() <-chan struct{} {
	select {
	case c.waits <- struct{}{}:
	default:
	}
	return c.Context.Done()
}
