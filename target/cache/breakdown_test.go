package cache

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/internal/splitmix"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

func TestHerdOnAnExpiredKey(t *testing.T) {
	const herd = 60
	for mitigations, want := range map[string]struct {
		queries int64
		waiting record.Metric // reaches so many once the whole herd has arrived
		arrived int64
	}{
		`{}`:                                  {herd, record.RedisMisses, herd},
		`{local_cache: true}`:                 {herd, record.RedisMisses, herd},
		`{singleflight: true}`:                {3, record.RedisMisses, 3},
		`{mutex: {ttl: 1m, attempts: 10000}}`: {1, record.LockWaits, herd - 1},
		`{singleflight: true, mutex: {attempts: 10000}}`: {1, record.LockWaits, 2},
	} {
		t.Run(mitigations, func(t *testing.T) {
			r := newFixture(t, `{service: {instances: 3}, mitigations: `+mitigations+`}`)
			must(t, r.Expire(t.Context(), []catalog.ID{1}))
			g := r.gate(herd)
			reads := r.readTogether(herd, 1, 1)
			eventually(t, "the herd has arrived", func() bool {
				return r.count(want.waiting) == want.arrived && g.held.Load() == want.queries
			})
			g.open()
			reads.Wait()
			misses := max(want.queries, r.count(record.LockWaits)+1)
			r.wantCounts(counts{record.DBDemand: want.queries, record.DBDistinct: 1, record.RedisMisses: misses})
		})
	}
}

func TestMutexLoserTakesTheNullMarker(t *testing.T) {
	r := newFixture(t, `mitigations: {null_cache: true, mutex: {wait: 5ms, attempts: 10000}}`)
	g := r.gate(1)
	reads := r.readTogether(10, absent, 0)
	eventually(t, "the losers wait", func() bool { return r.count(record.LockWaits) == 9 })
	g.open()
	reads.Wait()
	r.wantCounts(counts{record.DBDemand: 1})
}

func TestMutexLooksAgainOnceItHoldsTheLock(t *testing.T) {
	r := newFixture(t, `mitigations: {mutex: true}`)
	// As if this request had missed just before another filled the key.
	_, err := r.running()[0].path.Load().miss(t.Context(), 1)
	must(t, err)
	r.wantCounts(counts{record.DBDemand: 0})
}

func TestLockIsTakenAndReleasedAtomically(t *testing.T) {
	r := newFixture(t, `{}`)
	seen := r.recordCommands()
	unlockFirst, err := r.store().lock(1, time.Second)
	must(t, err)
	if sent := seen(); len(sent) != 1 || !strings.HasSuffix(sent[0], " nx px 1000") {
		t.Errorf("the lock was taken by %q, want one SET NX PX", sent)
	}

	r.redis.FastForward(2 * time.Second) // the holder outlives its lock
	unlockSecond, err := r.store().lock(1, time.Second)
	must(t, err)
	seen = r.recordCommands()
	unlockFirst()
	if sent := seen(); !strings.HasPrefix(sent[0], "eval ") {
		t.Errorf("the lock was released by %q, want one script", sent)
	}
	if !r.redis.Exists(r.lockKey()) {
		t.Error("a late holder released its successor's lock")
	}
	unlockSecond()
	if r.redis.Exists(r.lockKey()) {
		t.Error("a holder could not release its own lock")
	}
}

func TestLockHolderDies(t *testing.T) {
	r := newFixture(t, `{cache: {preload: 0}, mitigations: {mutex: {crashes: 1, wait: 1ms, attempts: 3}}}`)
	if _, err := r.read(0, 1); !errors.Is(err, errHolderDied) {
		t.Fatalf("the first holder: %v", err)
	}
	seen := r.recordCommands()
	if _, err := r.read(0, 1); !errors.Is(err, errLocked) {
		t.Errorf("a loser: %v, want it to give up", err)
	}
	tries := slices.DeleteFunc(seen(), func(c string) bool { return !strings.Contains(c, " nx ") })
	if len(tries) != 3 {
		t.Errorf("a loser tried the lock %d times, want 3", len(tries))
	}
	r.redis.FastForward(time.Second)
	r.want(0, 1, 1)
	r.wantCounts(counts{record.DBDemand: 1, record.LockWaits: 1})
}

func TestLockHolderOutlivesItsLock(t *testing.T) {
	r := newFixture(t, `{cache: {preload: 0}, mitigations: {mutex: {stalls: 1, ttl: 20ms}}}`)
	g := r.gate(2)
	stalled := r.readTogether(1, 1, 1)
	eventually(t, "the lock is held", func() bool { return r.lockHolders.count.Load() == 1 })
	r.redis.FastForward(time.Second)
	next := r.readTogether(1, 1, 1)
	eventually(t, "both rebuild", func() bool { return g.held.Load() == 2 })
	g.open()
	stalled.Wait()
	next.Wait()
	r.wantCounts(counts{record.DBDemand: 2, record.LockWaits: 0})
}

func TestLogicalExpiryServesWhileOneTaskRefreshes(t *testing.T) {
	r := newFixture(t, `{service: {instances: 3}, mitigations: {logical_expiry: true}}`)
	must(t, r.Expire(t.Context(), []catalog.ID{1}))
	if ttl := r.redis.TTL(r.productKey(1)); ttl != 0 {
		t.Errorf("the key has a TTL of %v in Redis", ttl)
	}
	g := r.gate(10)
	r.readTogether(30, 1, 1).Wait()
	eventually(t, "the refresh runs", func() bool { return g.held.Load() == 1 })
	r.readTogether(30, 1, 1).Wait()
	if !r.redis.Exists(r.lockKey()) {
		t.Error("the lock was released before the refresh ended")
	}
	r.wantCounts(counts{record.RedisHits: 60, record.ExpiredHits: 60, record.RedisMisses: 0})
	g.open()
	eventually(t, "the lock is released", func() bool { return !r.redis.Exists(r.lockKey()) })
	r.want(0, 1, 1)
	r.wantCounts(counts{record.ExpiredHits: 60, record.Refreshes: 1, record.DBDemand: 1})
}

func TestLogicalExpiryRefreshesOnOneBoundedPool(t *testing.T) {
	r := newFixture(t, `mitigations: {logical_expiry: {workers: 2, queue: 5}}`)
	must(t, r.Expire(t.Context(), slices.Collect(r.catalog.Top(20))))
	g := r.gate(20)
	for id := range r.catalog.Top(20) {
		r.want(0, id, 1)
		eventually(t, "the workers are busy", func() bool { return g.held.Load() == min(int64(id), 2) })
	}
	r.wantCounts(counts{record.DBDemand: 2, record.DBShed: 13})
}

func TestLogicalExpiryRebuildsAMissingKey(t *testing.T) {
	r := newFixture(t, `mitigations: {logical_expiry: true}`)
	r.redis.FlushAll()
	r.want(0, 1, 1)
	r.want(0, 1, 1)
	r.wantCounts(counts{record.RedisMisses: 1, record.RedisHits: 1})
}

// One key at 1,000/s with a rebuild of 200 ms, over many expiries. The first
// rebuild to end moves the expiry; theory gives e rebuilds an expiry.
func TestEarlyRefreshRebuildsTwoOrThreeTimesAndNeverMisses(t *testing.T) {
	const expiries, cost = 500, 200 * time.Millisecond
	var rng splitmix.Rand
	rule, rebuilds := EarlyRefresh{Beta: 1}, 0
	for range expiries {
		replaced := time.Duration(math.MinInt64)
		for left := 4 * time.Second; left > replaced; left -= time.Millisecond {
			if left <= 0 {
				t.Fatal("the key expired")
			}
			if rule.due(left, cost, rng.Float64()) {
				rebuilds, replaced = rebuilds+1, max(replaced, left-cost)
			}
		}
	}
	if mean := float64(rebuilds) / expiries; mean < 2.4 || mean > 3 {
		t.Errorf("%.2f rebuilds an expiry, want about 2.7", mean)
	}
}

func TestEarlyRefreshActsOnlyNearExpiry(t *testing.T) {
	r := newFixture(t, `mitigations: {early_refresh: true}`)
	r.readTogether(20, 1, 1).Wait()
	r.wantCounts(counts{record.Refreshes: 0})

	slowToBuild := r.store().newEntry(r.catalog.Product(1, 1), time.Now().Add(-59*time.Minute), 0)
	slowToBuild.rebuildTime = 1000 * time.Hour
	must(t, r.store().put(1, slowToBuild, r.store().redis.set))
	r.want(0, 1, 1)
	eventually(t, "the key has a new TTL", func() bool { return r.redis.TTL(r.productKey(1)) > 59*time.Minute })
	r.wantCounts(counts{record.Refreshes: 1, record.DBDemand: 1, record.RedisMisses: 0})
}

func TestFollowerOutlastsALeaderThatRanOutOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		readyAt := time.Now().Add(2 * time.Second)
		layers := chain{newFlightGroup(new(instance)).do}
		read := layers.around(func(ctx context.Context, id catalog.ID) (catalog.Product, error) {
			return catalog.Product{ID: id}, sleep(ctx, time.Until(readyAt))
		})
		var reads sync.WaitGroup
		for _, timeout := range []time.Duration{time.Second, time.Second / 2, 3 * time.Second} {
			reads.Go(func() {
				start := time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				_, err := read(ctx, 1)
				if took := time.Since(start); took != min(timeout, 2*time.Second) || (err == nil) != (took < timeout) {
					t.Errorf("a read with %v took %v: %v", timeout, took, err)
				}
			})
			synctest.Wait()
		}
		reads.Wait()
	})
}
