package cache

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

func TestUnprotectedReadsGoToTheDatabase(t *testing.T) {
	r := newFixture(t, `{}`)
	r.down.Store(true)
	r.want(0, 1, 1)
	r.want(0, absent, 0)
	r.wantCounts(counts{record.RedisErrors: 2, record.RedisMisses: 0, record.DBQueries: 2, record.DBShed: 0})
	if _, reported := r.counts.Read()[record.LocalHits]; reported {
		t.Error("a layer that was never on is reported")
	}
}

func TestMutexWithoutRedisLetsOneAtATimeThrough(t *testing.T) {
	r := newFixture(t, `{service: {instances: 2}, mitigations: {mutex: true}}`)
	r.down.Store(true)
	g := r.gate(20)
	reads := r.readTogether(20, 1, 1)
	eventually(t, "the herd has arrived", func() bool { return r.count(record.RedisErrors) == 20 && g.held.Load() >= 2 })
	r.wantCounts(counts{record.DBDemand: 2})
	g.open()
	reads.Wait()
}

func TestFallbackOrder(t *testing.T) {
	r := newFixtureThatRead(t, 1, 10, `mitigations: {local_cache: true, null_cache: true, fallback: {snapshot: 10%}}`)
	r.mustWrite(0, 1)
	r.want(0, 1, 2)
	r.mustWrite(0, 1)

	r.down.Store(true)
	before := r.count(record.DBDemand)
	r.want(0, 1, 2)  // the stale copy comes before the snapshot
	r.want(0, 10, 1) // the snapshot
	r.want(0, 11, 1) // the database
	r.wantCounts(counts{record.FallbackStale: 1, record.FallbackSnapshot: 1, record.DBDemand: before + 1})

	r.down.Store(false)
	r.want(0, 1, 3) // the copy was not cached as current

	r.down.Store(true)
	must(t, r.database.Close())
	for _, id := range []catalog.ID{12, absent} {
		if p, err := r.read(0, id); err != nil || !p.Placeholder || p.ID != id {
			t.Errorf("with no copy of %d: %+v, %v; want a placeholder, never a 404", id, p, err)
		}
	}
	r.wantCounts(counts{record.DBErrors: 2})
}

func TestFallbackWithoutPlaceholderFails(t *testing.T) {
	r := newFixtureThatRead(t, 1, 10, `{cache: {preload: 0}, mitigations: {fallback: {placeholder: false}}}`)
	must(t, r.database.Close())
	r.want(0, 1, 1)
	if _, err := r.read(0, 50); catalog.Answered(err) {
		t.Errorf("with no copy: %v, want an error", err)
	}
}

func TestDBLimitShedsWhatIsOverItsBurst(t *testing.T) {
	r := newFixture(t, `{service: {instances: 2}, mitigations: {db_limit: {rate: 6/m}}}`)
	for n := range 10 {
		if _, err := r.read(n%2, absent); n >= 2 && !errors.Is(err, errLimited) {
			t.Errorf("read %d: %v, want it refused", n, err)
		}
	}
	r.wantCounts(counts{record.DBDemand: 2, record.DBShed: 8})
}

func TestBreakerOpens(t *testing.T) {
	r := newFixture(t, `mitigations: {breaker: {failures: 3, redis_cooldown: 10m, db_cooldown: 10m}}`)
	for range 5 {
		r.want(0, absent, 0) // neither a miss nor an absent row is a failure
	}
	r.down.Store(true)
	must(t, r.database.Close())
	for range 10 {
		if _, err := r.read(0, 1); catalog.Answered(err) {
			t.Errorf("with both servers down: %v", err)
		}
	}
	r.wantCounts(counts{
		record.RedisErrors: 10, record.RedisSkipped: 7, record.DBErrors: 3, record.DBShed: 7, record.DBDemand: 5 + 3,
	})
}

func TestBreakerClosesAgain(t *testing.T) {
	r := newFixture(t, `mitigations: {breaker: {failures: 1}}`)
	r.down.Store(true)
	eventually(t, "it opens", func() bool { r.want(0, 1, 1); return r.count(record.RedisSkipped) > 0 })
	r.down.Store(false)
	eventually(t, "Redis is in use", func() bool { r.want(0, 1, 1); return r.count(record.RedisHits) > 1 })
}

func TestBreakerOpensOnSlowAnswers(t *testing.T) {
	r := newFixture(t, `mitigations: {breaker: {failures: 2, redis_slow: 1ns, redis_cooldown: 10m}}`)
	for range 3 {
		r.want(0, 1, 1)
	}
	r.wantCounts(counts{record.RedisHits: 2, record.RedisSkipped: 1})
}

// go-redis stops dialling for a second after as many failures as its pool has connections.
func TestFirstReadAfterAnOutageUsesRedis(t *testing.T) {
	for _, pipelining := range []string{"true", "false"} {
		r := newFixture(t, `service: {redis: {pool_size: 2, pipelining: `+pipelining+`}}`)
		r.redis.Close()
		for range 20 {
			r.want(0, 1, 1)
		}
		must(t, r.redis.Restart())
		r.want(0, 1, 1)
		r.wantCounts(counts{record.RedisErrors: 20, record.RedisHits: 1})
	}
}

func TestWarmupIsBoundedAndSkipsWhatIsPresent(t *testing.T) {
	c := configOf(t, `{cache: {preload: 5}, mitigations: {local_cache: true, ttl_jitter: true}}`)
	c.Later.Warmup = &Warmup{Top: 20, Concurrency: 3}
	r := startFixture(t, c)
	g := r.gate(20)
	go func() { _ = r.WarmTop(t.Context(), 20) }()
	eventually(t, "the warm-up is at its bound", func() bool { return g.held.Load() == 3 })
	r.want(0, 1, 1)
	r.wantCounts(counts{record.DBDemand: 3, record.LocalHits: 1})
	g.open()
	eventually(t, "the warm-up ends", r.locallyWarm(20))
	r.wantCounts(counts{record.DBDemand: 15, record.RedisMisses: 0, record.LocalMisses: 0})
	hasJitter := func(id catalog.ID) bool { return r.redis.TTL(r.productKey(id)) > 65*time.Minute }
	if !slices.ContainsFunc(slices.Collect(r.catalog.Top(20))[5:], hasJitter) {
		t.Error("the warmed keys have no jitter")
	}
}

func (r *fixture) locallyWarm(top catalog.ID) func() bool {
	return func() bool {
		for _, in := range r.running() {
			for id := range top {
				if !in.path.Load().local.has(id + 1) {
					return false
				}
			}
		}
		return true
	}
}

func TestWarmupAtStartAndAfterRestart(t *testing.T) {
	r := newFixture(t, `{cache: {preload: 0}, service: {instances: 2},
		mitigations: {local_cache: true, mutex: {wait: 1ms, attempts: 1000}, warmup: {top: 30}}}`)
	eventually(t, "the start's warm-up ends", r.locallyWarm(30))
	r.redis.FlushAll()
	must(t, r.Restart(t.Context(), 0))
	eventually(t, "the restart's warm-up ends", r.locallyWarm(30))
	r.wantCounts(counts{record.DBDemand: 60})
}
