package target_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/catalog"
)

func callsFor(ids ...catalog.ID) (calls []target.Call[int]) {
	for i, id := range ids {
		calls = append(calls, target.Call[int]{ID: id, Deadline: time.Now().Add(longWait), Tag: i})
	}
	return calls
}

func TestFullWorkersHoldUpCachedReads(t *testing.T) {
	c := configOf(t, `{service: {workers: 2}, cache: {preload: 1}}`)
	c.Queue = 3
	r := startFixture(t, c)
	unlock := r.lockDatabase()
	replies := make(chan error, 10)
	server := target.NewServer(r.Service, func(_ target.Call[int], _ catalog.Product, err error) { replies <- err })
	defer server.Close()

	server.Submit(callsFor(50, 51))
	eventually(t, "both workers are held", func() bool { return r.count(record.DBDemand) == 2 })
	server.Submit(callsFor(1, 1, 1, 1))
	if err := <-replies; !errors.Is(err, target.ErrQueueFull) || r.QueueLength() != 3 {
		t.Errorf("the fourth call: %v, with %d queued", err, r.QueueLength())
	}
	r.wantCounts(counts{record.Served: 6, record.RedisHits: 0})
	unlock()
	for range 5 {
		must(t, <-replies)
	}
}

// The calls of one Submit are taken together, so this fails if a worker keeps them while it waits.
func TestACallDoesNotWaitBehindOneThatIsBlocked(t *testing.T) {
	for _, mitigations := range []string{`{}`, `{singleflight: true}`, `{mutex: true}`, `{bloom: {shared: true}}`} {
		r := newFixture(t, `{cache: {preload: 1}, mitigations: `+mitigations+`}`)
		unlock := r.lockDatabase()
		replies := make(chan catalog.ID, 4)
		server := target.NewServer(r.Service, func(call target.Call[int], _ catalog.Product, _ error) { replies <- call.ID })
		calls := callsFor(50, 50, 51, 1)
		calls[2].Write = true
		server.Submit(calls)
		if first := <-replies; first != 1 {
			t.Errorf("with %s, the first reply is for product %d, not for the cached one", mitigations, first)
		}
		unlock()
		server.Close()
	}
}

func TestABurstKeepsTheCountsAndTheBoundOnWorkers(t *testing.T) {
	const workers, calls = 64, 1000
	r := newFixture(t, fmt.Sprintf(`{service: {workers: %d}, cache: {preload: 50}}`, workers))
	var replies sync.WaitGroup
	server := target.NewServer(r.Service, func(call target.Call[int], p catalog.Product, err error) {
		if err != nil || p.ID != call.ID || !r.catalog.Matches(p) {
			t.Errorf("product %d: %.40q, %v", call.ID, p.Body, err)
		}
		replies.Done()
	})
	defer server.Close()
	submit := func(id catalog.ID) {
		batch := callsFor(slices.Repeat([]catalog.ID{id}, calls)...)
		batch[calls-1].ID, batch[calls-1].Write = 2, true
		replies.Add(calls)
		server.Submit(batch)
	}

	submit(1)
	replies.Wait()
	r.wantCounts(counts{record.RedisHits: calls - 1, record.DBWrites: 1})

	unlock := r.lockDatabase()
	submit(51)
	eventually(t, "every worker is held", func() bool { return r.count(record.DBDemand) == workers })
	if queued := r.QueueLength(); queued != calls-workers {
		t.Errorf("%d calls are queued, want %d", queued, calls-workers)
	}
	r.wantCounts(counts{record.RedisMisses: workers})
	unlock()
	replies.Wait()

	misses := r.count(record.RedisMisses)
	r.redis.Close()
	submit(1)
	replies.Wait()
	r.wantCounts(counts{record.RedisErrors: calls - 1, record.RedisMisses: misses})
}

func TestCloseRepliesToEveryCall(t *testing.T) {
	r := newFixture(t, `{service: {workers: 2}, database: {connections: 1}}`)
	// One query takes the only connection and is held up, so that every other waits for it.
	var holder sync.WaitGroup
	defer holder.Wait()
	unlock := r.lockDatabase()
	defer unlock()
	holder.Go(func() { r.want(absent, 0) })
	eventually(t, "the connection is taken", func() bool { return r.count(record.DBDemand) == 1 })
	var failed atomic.Int64
	server := target.NewServer(r.Service, func(_ target.Call[int], _ catalog.Product, err error) {
		if errors.Is(err, target.ErrDown) || errors.Is(err, context.Canceled) {
			failed.Add(1)
		}
	})
	server.Submit(callsFor(absent, absent, absent, absent))
	eventually(t, "both workers wait", func() bool { return r.count(record.DBDemand) == 3 })
	server.Close()
	server.Submit(callsFor(1))
	if failed.Load() != 5 {
		t.Errorf("%d of 5 calls were refused", failed.Load())
	}
}

func TestCallsGoToEachInstanceInTurn(t *testing.T) {
	r := newFixture(t, `{service: {instances: 3, workers: 1}, mitigations: {local_cache: true}}`)
	var replies sync.WaitGroup
	server := target.NewServer(r.Service, func(target.Call[int], catalog.Product, error) { replies.Done() })
	defer server.Close()
	replies.Add(7)
	server.Submit(callsFor(1))
	server.Submit(callsFor(2, 3, 1, 2, 3))
	server.Submit(callsFor(1))
	replies.Wait()
	r.wantCounts(counts{record.LocalMisses: 3, record.LocalHits: 4})
}

func TestHitsAndRefusalsDoNotAllocate(t *testing.T) {
	r := newFixture(t, `mitigations: `+protected)
	r.want(1, 1)
	var ctx target.RequestContext
	for _, id := range []catalog.ID{1, absent} {
		n := testing.AllocsPerRun(1000, func() {
			ctx.Reset(time.Now())
			_, _ = r.Serve(&ctx, 0, id, false)
		})
		if n > 0 || ctx.HasTimer() {
			t.Errorf("reading %d allocates %v times, and starts a timer: %t", id, n, ctx.HasTimer())
		}
	}
}

func TestRequestContextIsReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d target.RequestContext
		for _, waits := range []bool{false, true, true, false, true} {
			start := time.Now()
			d.Reset(start.Add(time.Second))
			done := d.Done()
			if !waits {
				time.Sleep(time.Second / 2)
				continue
			}
			<-done
			if time.Since(start) != time.Second || !errors.Is(d.Err(), context.DeadlineExceeded) {
				t.Errorf("done after %v with %v", time.Since(start), d.Err())
			}
		}
	})
}
