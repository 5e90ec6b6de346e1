package target

import (
	"errors"
	"testing"

	"github.com/cachedrill/cachedrill/record"
)

func strategy(name string) string {
	return `mitigations: {invalidation: {strategy: ` + name + `, delay: 10ms, retry_every: 1ms}}`
}

// raceAWrite has a read take version 1 from the database, and store it only after a write.
func (r *rig) raceAWrite() {
	must(r.t, r.cache().remove(1))
	g := r.gate(1)
	slow := r.herd(1, 1, 1)
	eventually(r.t, "the read has its answer", func() bool { return g.held.Load() == 1 })
	r.mustWrite(0, 1)
	g.open()
	slow.Wait()
}

func (r *rig) eventuallyReads(id ID, version int64) {
	eventually(r.t, "the stale value is gone", func() bool { p, _ := r.read(0, id); return p.Version == version })
}

func TestFillThatAWriteOvertook(t *testing.T) {
	for name, version := range map[string]int64{"delete": 1, "retry": 1, "update_first": 1, "lease": 2} {
		r := newRig(t, strategy(name))
		r.raceAWrite()
		r.want(0, 1, version)
	}
	r := newRig(t, `mitigations: {invalidation: {strategy: lease}, hot_key_split: true, logical_expiry: true, big_values: {above: 100B, mode: split}}`)
	r.raceAWrite()
	for range 20 {
		r.want(0, 1, 2)
	}
	r.wantCounts(counts{record.DBDemand: 2})
}

func TestDoubleDeleteRemovesWhatCameAfterTheFirst(t *testing.T) {
	r := newRig(t, `mitigations: {local_cache: true, invalidation: {strategy: double_delete, delay: 10ms}}`)
	// The second delete is held back until the stale value is in place.
	refilled, deletes := make(chan struct{}), 0
	spy := func(command string, _ []string) {
		if command == "DEL" {
			if deletes++; deletes == 2 {
				<-refilled
			}
		}
	}
	r.spy.Store(&spy)
	r.mustWrite(0, 1)
	must(t, Preload(t.Context(), r.config.Backends, r.config.Settings, 1))
	close(refilled)
	r.eventuallyReads(1, 2)
}

func TestLostDelete(t *testing.T) {
	for _, name := range []string{"delete", "lease"} {
		r := newRig(t, strategy(name))
		r.down.Store(true)
		r.mustWrite(0, 1)
		r.down.Store(false)
		r.want(0, 1, 1)
	}
}

func TestRetryOutlivesTheInstance(t *testing.T) {
	r := newRig(t, strategy("retry"))
	r.down.Store(true)
	r.mustWrite(0, 1)
	must(t, r.Close())
	r.down.Store(false)

	var err error
	r.Service, err = New(t.Context(), r.config)
	must(t, err)
	r.eventuallyReads(1, 2)
	eventually(t, "the outbox is empty", func() bool {
		n, err := r.db.pairs(t.Context(), "SELECT ticket, id FROM "+r.db.outbox, func(_, _ int64) {})
		return n == 0 && err == nil
	})
}

func TestWriteReachesEveryLocalCache(t *testing.T) {
	r := newRig(t, `{service: {instances: 3}, mitigations: {local_cache: true}}`)
	r.herd(3, 1, 1).Wait()
	r.mustWrite(0, 1)
	r.herd(3, 1, 2).Wait()
}

func TestLocalCacheDropsAFillThatAWriteOvertook(t *testing.T) {
	r := newRig(t, `mitigations: {local_cache: true, invalidation: {strategy: lease}}`)
	r.raceAWrite()
	r.want(0, 1, 2)
}

func TestLocalCacheRefreshesBehindItsReads(t *testing.T) {
	r := newRig(t, `mitigations: {local_cache: {refresh: 1ms}}`)
	r.want(0, 1, 1)
	_, err := r.db.upsert(t.Context(), 1) // behind the service's back
	must(t, err)
	r.redis.FlushAll()
	r.eventuallyReads(1, 2)
	r.wantCounts(counts{record.LocalMisses: 1, record.RedisHits: 1, record.RedisMisses: 0})
}

func TestWriteRefusesAnInvalidID(t *testing.T) {
	if _, err := newRig(t, `{}`).write(0, 0); !errors.Is(err, ErrInvalidID) {
		t.Errorf("writing ID 0: %v", err)
	}
}
