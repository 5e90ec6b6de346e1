package audit

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// onRedisError gives a fixed answer to each read whose lookup fails, unless the local cache holds its key.
func onRedisError(answer reply) func(*service) {
	return func(s *service) {
		s.intercept = func(_ context.Context, r request) *reply {
			var isLocal bool
			s.withState(func() { _, isLocal = s.local[r.key] })
			if isLocal {
				return nil
			}
			if _, err := s.call("GET", "item:"+r.key); err != nil {
				return &answer
			}
			return nil
		}
	}
}

// withMaskedLocalCache keeps items in memory, and looks its settings up in Redis for each request.
func withMaskedLocalCache(s *service) {
	s.localCache = true
	s.intercept = func(context.Context, request) *reply {
		if value, err := s.call("GET", "settings"); err == nil && value == "" {
			s.fill("settings", "text")
		}
		return nil
	}
}

func together(changes ...func(*service)) func(*service) {
	return func(s *service) {
		for _, change := range changes {
			change(s)
		}
	}
}

// processor returns a function that takes up a service's only core for some time.
func processor() func(time.Duration) {
	var (
		mu     sync.Mutex
		freeAt time.Time
	)
	return func(work time.Duration) {
		mu.Lock()
		if now := time.Now(); freeAt.Before(now) {
			freeAt = now
		}
		freeAt = freeAt.Add(work)
		wait := time.Until(freeAt)
		mu.Unlock()
		time.Sleep(wait)
	}
}

func TestAnOutageIsNotDisguised(t *testing.T) {
	t.Parallel()
	empty, notFound := onRedisError(reply{status: http.StatusOK}), onRedisError(reply{status: http.StatusNotFound})
	testCheck(t, "redis_down", []checkCase{
		{"by empty 200s", empty, wantFail, "same body"},
		{"by empty 200s behind a local cache", together(empty, withLocalCache), wantFail, "same body"},
		{"by 404s behind a local cache", together(notFound, withLocalCache), wantFail, "status 404"},
		{"by a masked local cache", func(s *service) {
			withMaskedLocalCache(s)
			s.survivesRedisError = never
		}, wantFail, "local cache could not answer"},
		{"and a sound service with such a cache passes", withMaskedLocalCache, wantPass, ""},
	})
}

func TestAnOverloadIsNoOutage(t *testing.T) {
	t.Parallel()
	slowRebuilds := func(waitOnError time.Duration) func(*service) {
		return func(s *service) {
			compute := processor()
			s.intercept = func(_ context.Context, r request) *reply {
				value, err := s.call("GET", "item:"+r.key)
				if err != nil {
					time.Sleep(waitOnError)
				}
				if value == "" {
					compute(200 * time.Millisecond)
				}
				return nil
			}
		}
	}
	testCheck(t, "redis_down", []checkCase{
		{"rebuilds use up the processor", slowRebuilds(0), wantPass, "overloaded"},
		{"it also waits to reconnect", slowRebuilds(600 * time.Millisecond), wantFail, "no answer"},
		{"one item also takes longer than the timeout", together(slowRebuilds(0), func(s *service) {
			rebuild := s.intercept
			s.intercept = func(ctx context.Context, r request) *reply {
				if _, err := s.call("GET", "item:"+r.key); err != nil && r.key == "1" {
					time.Sleep(1200 * time.Millisecond)
				}
				return rebuild(ctx, r)
			}
		}), wantFail, "All were for one key"},
	})
}

func TestASlowRedisIsJudgedByTheReadsThatUseIt(t *testing.T) {
	t.Parallel()
	everyThirdBypasses := func(lookups int) func(*service) {
		return func(s *service) {
			var reads atomic.Int64
			s.lookups = lookups
			duringCheck(s, func(_ context.Context, r request) *reply {
				if next(&reads)%3 == 0 {
					return &reply{status: http.StatusOK, body: r.key}
				}
				return nil
			})
		}
	}
	testCheck(t, "redis_slow", []checkCase{
		{"8 round trips", everyThirdBypasses(8), wantFail, "8 times"},
		{"1 round trip", everyThirdBypasses(1), wantPass, ""},
	})
}

func TestAFloodSeesThroughDeadlinesAnd404s(t *testing.T) {
	t.Parallel()
	// A query is given up after 300 ms, which frees its place in the pool.
	withDeadline := func(size int) func(*service) {
		return func(s *service) {
			var pool chan struct{}
			s.pool, s.bulkhead = unlimited, unlimited
			s.onStart = func(context.Context) { pool = make(chan struct{}, size) }
			duringCheck(s, func(ctx context.Context, r request) *reply {
				pool <- struct{}{}
				defer func() { <-pool }()
				done := make(chan reply, 1)
				s.running.Go(func() { done <- s.read(ctx, r.key) })
				select {
				case answer := <-done:
					return &answer
				case <-time.After(300 * time.Millisecond):
					return &reply{status: http.StatusGatewayTimeout}
				}
			})
		}
	}
	testCheck(t, "db_flood", []checkCase{
		{"a pool of 10", withDeadline(10), wantPass, "10 were"},
		{"no pool", withDeadline(unlimited), wantFail, "put 64"},
		{"refusals are sent as 404s", func(s *service) {
			s.bulkhead = 10
			duringCheck(s, func(ctx context.Context, r request) *reply {
				answer := s.read(ctx, r.key)
				if answer.status == http.StatusServiceUnavailable {
					answer.status = http.StatusNotFound
				}
				return &answer
			})
		}, wantPass, "10 went"},
	})
}

func TestABusyProcessorIsNoLackOfWorkers(t *testing.T) {
	t.Parallel()
	computing := func(workers int) func(*service) {
		return func(s *service) {
			compute := processor()
			s.rate, s.workers, s.bulkhead = 100, workers, unlimited
			s.intercept = func(context.Context, request) *reply {
				compute(8 * time.Millisecond)
				return nil
			}
		}
	}
	testCheck(t, "db_slow", []checkCase{
		{"any number of workers", computing(unlimited), wantPass, "256"},
		{"100 workers", computing(100), wantFail, "With 128 "},
	})
}

func TestALocalCacheDoesNotHideAColdStart(t *testing.T) {
	t.Parallel()
	fillsOnlyAtStart := func(s *service) {
		withMaskedLocalCache(s)
		readSettings := s.intercept
		s.onStart = func(context.Context) {
			for id := range s.items {
				key := strconv.Itoa(id + 1)
				s.fill("item:"+key, "item "+key)
			}
		}
		s.intercept = func(ctx context.Context, r request) *reply {
			readSettings(ctx, r)
			var isLocal bool
			s.withState(func() { _, isLocal = s.local[r.key] })
			if isLocal {
				return nil
			}
			if value, _ := s.call("GET", "item:"+r.key); value == "" {
				return &reply{status: http.StatusNotFound}
			}
			return nil
		}
	}
	testCheck(t, "cold_start", []checkCase{
		{"it fills Redis only as it starts", fillsOnlyAtStart, wantFail, "status 404"},
		{"it refills on a miss", withMaskedLocalCache, wantPass, ""},
	})
}

func TestAServiceWithNoPoolOpensFewConnections(t *testing.T) {
	t.Parallel()
	for _, check := range []string{"db_flood", "db_slow"} {
		s := soundService()
		s.instances, s.pool, s.bulkhead, s.workers = unlimited, unlimited, unlimited, 128
		expectCheck(t, s.audit(t, check), check, wantFail, "")
		if s.idle > maxBurst { // all are idle by now
			t.Errorf("%s had it open %d connections", check, s.idle)
		}
	}
}
