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
)

func TestEnableUnderLoad(t *testing.T) {
	c := configOf(t, `{service: {instances: 2}, mitigations: {local_cache: {size: 10}}}`)
	c.Later = allMitigations(t)
	r := startFixture(t, c)
	var load sync.WaitGroup
	var reads atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	for worker := range 8 {
		load.Go(func() {
			for ctx.Err() == nil {
				n := catalog.ID(reads.Add(1))
				if p, err := r.read(worker%2, 1+n%100); err != nil || !p.Placeholder && !r.catalog.Matches(p) {
					t.Errorf("product %d: %.40q, %v", 1+n%100, p.Body, err)
				}
			}
		})
	}
	for _, name := range MitigationNames() {
		local := r.running()[0].path.Load().local
		must(t, r.Enable(t.Context(), name))
		if r.running()[0].path.Load().local != local {
			t.Errorf("enabling %s emptied the local cache", name)
		}
		from := reads.Load()
		eventually(t, "reads go on", func() bool { return reads.Load() > from+50 })
	}
	stop()
	load.Wait()
	r.want(0, absent, 0)
	r.wantCounts(counts{record.BloomRefusals: 1})
}

func TestRestartRefusesAndThenIsCold(t *testing.T) {
	r := newFixture(t, `mitigations: {local_cache: true}`)
	r.want(0, 1, 1)
	ctx, up := context.WithCancel(t.Context())
	restarted := make(chan error)
	go func() { restarted <- r.Restart(ctx, time.Hour) }()
	eventually(t, "it is down", func() bool { _, err := r.read(0, 1); return errors.Is(err, ErrDown) })
	up()
	must(t, <-restarted)
	r.want(0, 1, 1)
	r.wantCounts(counts{record.LocalMisses: 2})
}

func TestLateRequestStillTriesEverything(t *testing.T) {
	for lateFill, queries := range map[string]int64{"true": 1, "false": 2} {
		r := newFixture(t, `{cache: {preload: 0}, service: {late_fill: `+lateFill+`}, mitigations: {local_cache: true}}`)
		late, cancel := context.WithTimeout(t.Context(), -time.Second)
		_, err := r.Serve(late, 0, 1, false)
		cancel()
		must(t, err)
		r.want(0, 1, 1)
		r.wantCounts(counts{record.RedisMisses: queries, record.DBQueries: queries})
	}
}
