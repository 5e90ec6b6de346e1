package cache

import (
	"errors"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

func strategy(name string) string {
	return `mitigations: {invalidation: {strategy: ` + name + `, delay: 10ms, retry_every: 1ms}}`
}

// raceAWrite has a read take version 1 from the database, and store it only after a write.
func (r *fixture) raceAWrite() {
	must(r.t, r.store().delete(1))
	g := r.gate(1)
	slow := r.readTogether(1, 1, 1)
	eventually(r.t, "the read has its answer", func() bool { return g.held.Load() == 1 })
	r.mustWrite(0, 1)
	g.open()
	slow.Wait()
}

// eventuallyReadsTheWrite waits until product 1 is at version 2.
func (r *fixture) eventuallyReadsTheWrite() {
	eventually(r.t, "the stale value is gone", func() bool { p, _ := r.read(0, 1); return p.Version == 2 })
}

func TestFillThatAWriteOvertook(t *testing.T) {
	for name, version := range map[string]int64{
		"delete": 1, "retry": 1, "update_first": 1, "lease": 2,
		"lease_retry": 2,
	} {
		r := newFixture(t, strategy(name))
		r.raceAWrite()
		r.want(0, 1, version)
	}
	r := newFixture(t, `mitigations: {invalidation: {strategy: lease}, hot_key_split: true,
		logical_expiry: true, big_values: {above: 100B, mode: split}}`)
	r.raceAWrite()
	for range 20 {
		r.want(0, 1, 2)
	}
	r.wantCounts(counts{record.DBDemand: 2})
}

func TestDoubleDeleteRemovesWhatCameAfterTheFirst(t *testing.T) {
	r := newFixture(t, `mitigations: {local_cache: true, invalidation: {strategy: double_delete, delay: 10ms}}`)
	// The second delete is held back until the stale value is in place.
	refilled, deletes := make(chan struct{}), 0
	spy := func(command string, _ []string) {
		if command == "DEL" {
			deletes++
			if deletes == 2 {
				<-refilled
			}
		}
	}
	r.spy.Store(&spy)
	r.mustWrite(0, 1)
	_, err := Load(t.Context(), r.config, Bulk{Top: 1, WarmedAt: time.Now()})
	must(t, err)
	close(refilled)
	r.eventuallyReadsTheWrite()
}

func TestLostDelete(t *testing.T) {
	for _, name := range []string{"delete", "lease"} {
		r := newFixture(t, strategy(name))
		r.down.Store(true)
		r.mustWrite(0, 1)
		r.down.Store(false)
		r.want(0, 1, 1)
	}
}

// A write's delete is lost while a fill holds a lease. The fill lands before the retried delete, or after it.
func TestLeaseWithRetryWhenBothGoWrong(t *testing.T) {
	for _, fillsFirst := range []bool{true, false} {
		r := newFixture(t, strategy("lease_retry"))
		must(t, r.store().delete(1))
		answer, retry := r.gate(1), newGate(t, 1)
		slow := r.readTogether(1, 1, 1)
		eventually(t, "the read has its answer", func() bool { return answer.held.Load() == 1 })
		r.database.drains.Store(retry)
		r.down.Store(true)
		r.mustWrite(0, 1)
		r.down.Store(false)
		if fillsFirst {
			answer.open()
			slow.Wait()
			r.want(0, 1, 1)
		}
		retry.open()
		eventually(t, "the lease is void", func() bool { return !r.redis.Exists(leaseKey(r.productKey(1))) })
		answer.open()
		slow.Wait()
		r.want(0, 1, 2)
	}
}

func TestRetryOutlivesTheInstance(t *testing.T) {
	r := newFixture(t, strategy("retry"))
	r.down.Store(true)
	r.mustWrite(0, 1)
	r.Close()
	r.down.Store(false)

	var err error
	r.Group, err = NewGroup(t.Context(), r.config, r.database, r.counts)
	must(t, err)
	r.eventuallyReadsTheWrite()
	eventually(t, "the outbox is empty", func() bool {
		refuse := func(map[catalog.ID]bool) error { return errors.New("there are rows") }
		return r.database.DrainOutbox(t.Context(), refuse) == nil
	})
}

func TestWriteReachesEveryLocalCache(t *testing.T) {
	r := newFixture(t, `{service: {instances: 3}, mitigations: {local_cache: true}}`)
	r.readTogether(3, 1, 1).Wait()
	r.mustWrite(0, 1)
	r.want(0, 1, 2)
	for _, peer := range []int{1, 2} {
		eventually(t, "the peer hears", func() bool { p, _ := r.read(peer, 1); return p.Version == 2 })
	}
}

func TestLocalCacheDropsAFillThatAWriteOvertook(t *testing.T) {
	r := newFixture(t, `mitigations: {local_cache: true, invalidation: {strategy: lease}}`)
	r.raceAWrite()
	r.want(0, 1, 2)
}

func TestLocalCacheRefreshesBehindItsReads(t *testing.T) {
	r := newFixture(t, `mitigations: {local_cache: {refresh: 1ms}}`)
	r.want(0, 1, 1)
	_, err := r.database.Update(t.Context(), 1) // behind the service's back
	must(t, err)
	r.redis.FlushAll()
	r.eventuallyReadsTheWrite()
	r.wantCounts(counts{record.LocalMisses: 1, record.RedisHits: 1, record.RedisMisses: 0})
}

func TestWriteRefusesAnInvalidID(t *testing.T) {
	if _, err := newFixture(t, `{}`).write(0, 0); !errors.Is(err, catalog.ErrInvalidID) {
		t.Errorf("writing ID 0: %v", err)
	}
}
