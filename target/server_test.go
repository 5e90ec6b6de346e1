package target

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
)

func callsFor(ids ...ID) (calls []Call[int]) {
	for i, id := range ids {
		calls = append(calls, Call[int]{ID: id, Deadline: time.Now().Add(patient), Tag: i})
	}
	return calls
}

func TestFullWorkersHoldUpCachedReads(t *testing.T) {
	c := configOf(t, `{service: {workers: 2}, cache: {preload: 1}}`)
	c.Queue = 3
	r := startRig(t, c)
	g := r.gate(2)
	replies := make(chan error, 10)
	server := NewServer(r.Service, func(_ Call[int], _ Product, err error) { replies <- err })
	defer server.Close()

	server.Submit(callsFor(50, 51))
	eventually(t, "both workers are held", func() bool { return g.held.Load() == 2 })
	server.Submit(callsFor(1, 1, 1, 1))
	if err := <-replies; !errors.Is(err, ErrQueueFull) || r.QueueLength() != 3 {
		t.Errorf("the fourth call: %v, with %d queued", err, r.QueueLength())
	}
	r.wantCounts(counts{record.Served: 6, record.RedisHits: 0})
	g.open()
	for range 5 {
		must(t, <-replies)
	}
}

func TestReadingAheadKeepsTheCountsAndTheBoundOnWorkers(t *testing.T) {
	const workers, calls = 2 * leastAhead, 1000
	r := newRig(t, fmt.Sprintf(`{service: {workers: %d}, cache: {preload: 50}}`, workers))
	var replies sync.WaitGroup
	server := NewServer(r.Service, func(call Call[int], p Product, err error) {
		if err != nil || p.ID != call.ID || !r.catalog.Matches(p) {
			t.Errorf("product %d: %.40q, %v", call.ID, p.Body, err)
		}
		replies.Done()
	})
	defer server.Close()
	submit := func(id ID) {
		batch := callsFor(slices.Repeat([]ID{id}, calls)...)
		batch[calls-1].ID, batch[calls-1].Write = 2, true
		replies.Add(calls)
		server.Submit(batch)
	}

	submit(1)
	replies.Wait()
	r.wantCounts(counts{record.RedisHits: calls - 1, record.DBWrites: 1})

	g := r.gate(calls)
	submit(51)
	eventually(t, "every worker is held", func() bool { return g.held.Load() == workers })
	if queued := r.QueueLength(); queued != calls-workers {
		t.Errorf("%d calls are queued, want %d", queued, calls-workers)
	}
	r.wantCounts(counts{record.RedisMisses: workers})
	g.open()
	replies.Wait()

	misses := r.count(record.RedisMisses)
	r.redis.Close()
	submit(1)
	replies.Wait()
	r.wantCounts(counts{record.RedisErrors: calls - 1, record.RedisMisses: misses})
}

func TestCloseRepliesToEveryCall(t *testing.T) {
	r := newRig(t, `{service: {workers: 2}, database: {connections: 1}}`)
	<-r.db.free // so that every query waits
	var failed atomic.Int64
	server := NewServer(r.Service, func(_ Call[int], _ Product, err error) {
		if errors.Is(err, ErrDown) || errors.Is(err, context.Canceled) {
			failed.Add(1)
		}
	})
	server.Submit(callsFor(absent, absent, absent, absent))
	eventually(t, "both workers wait", func() bool { return r.count(record.DBDemand) == 2 })
	server.Close()
	server.Submit(callsFor(1))
	if failed.Load() != 5 {
		t.Errorf("%d of 5 calls were refused", failed.Load())
	}
}

func TestCallsGoToEachInstanceInTurn(t *testing.T) {
	r := newRig(t, `{service: {instances: 3, workers: 1}, mitigations: {local_cache: true}}`)
	var replies sync.WaitGroup
	server := NewServer(r.Service, func(Call[int], Product, error) { replies.Done() })
	defer server.Close()
	replies.Add(7)
	server.Submit(callsFor(1))
	server.Submit(callsFor(2, 3, 1, 2, 3))
	server.Submit(callsFor(1))
	replies.Wait()
	r.wantCounts(counts{record.LocalMisses: 3, record.LocalHits: 4})
}

func TestEnableUnderLoad(t *testing.T) {
	c := configOf(t, `{service: {instances: 2}, mitigations: {local_cache: {size: 10}}}`)
	c.Later = everything(t)
	r := startRig(t, c)
	var load sync.WaitGroup
	var reads atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	for worker := range 8 {
		load.Go(func() {
			for ctx.Err() == nil {
				n := ID(reads.Add(1))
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
	r := newRig(t, `mitigations: {local_cache: true}`)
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

func TestHitsAndRefusalsDoNotAllocate(t *testing.T) {
	r := newRig(t, `mitigations: `+protected)
	r.want(0, 1, 1)
	var ctx deadline
	for _, id := range []ID{1, absent} {
		if n := testing.AllocsPerRun(1000, func() { ctx.reset(time.Now()); _, _ = r.serve(&ctx, 0, id, false) }); n > 0 || ctx.timer != nil {
			t.Errorf("reading %d allocates %v times, with timer %v", id, n, ctx.timer)
		}
	}
}

func TestDeadlineIsReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d deadline
		for _, waits := range []bool{false, true, true, false, true} {
			start := time.Now()
			d.reset(start.Add(time.Second))
			done := d.Done()
			if !waits {
				time.Sleep(time.Second / 2)
				continue
			}
			if <-done; time.Since(start) != time.Second || !errors.Is(d.Err(), context.DeadlineExceeded) {
				t.Errorf("done after %v with %v", time.Since(start), d.Err())
			}
		}
	})
}

func TestFollowerOutlastsALeaderThatRanOutOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		readyAt := time.Now().Add(2 * time.Second)
		source := newFlights(new(instance)).around(sourceFunc(func(ctx context.Context, id ID) (Product, error) {
			return Product{ID: id}, pause(ctx, time.Until(readyAt))
		}))
		var reads sync.WaitGroup
		for _, patience := range []time.Duration{time.Second, time.Second / 2, 3 * time.Second} {
			reads.Go(func() {
				start := time.Now()
				_, err := source.Product(&deadline{at: start.Add(patience)}, 1)
				if took := time.Since(start); took != min(patience, 2*time.Second) || (err == nil) != (took < patience) {
					t.Errorf("a read with %v took %v: %v", patience, took, err)
				}
			})
			synctest.Wait()
		}
		reads.Wait()
	})
}
