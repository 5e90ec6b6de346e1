package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/scenarios"
)

// expectStopped checks that an audit gave a reason for ending before its first result.
func expectStopped(t *testing.T, found finding.Audit, reason string) {
	t.Helper()
	if found.Stopped == "" || !strings.Contains(found.Stopped, reason) || found.Verdict == verdict.Pass {
		t.Errorf("the verdict is %s, and it stopped with %q; want %q", found.Verdict, found.Stopped, reason)
	}
	for _, c := range found.Checks {
		if c.Status != finding.Unknown {
			t.Errorf("%s is %s: %s", c.Name, c.Status, c.Evidence)
		}
	}
}

func isWrite(r request) bool { return r.method != http.MethodGet }

func TestAServiceThatCannotBeAuditedStopsItAndIsNotWrittenTo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		status int
		lookUp bool
		reason string
	}{
		{"no credentials", http.StatusUnauthorized, true, "credentials"},
		{"forbidden", http.StatusForbidden, true, "credentials"},
		{"a wrong URL", http.StatusNotFound, true, "--keys"},
		{"a login page", http.StatusFound, true, "302"},
		{"errors", http.StatusInternalServerError, true, "500"},
		{"another way to Redis", http.StatusOK, false, "no cache lookup"},
		{"nothing is cached", http.StatusOK, true, "none hit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := soundService()
			s.intercept = func(_ context.Context, r request) *reply {
				if c.lookUp {
					_, _ = s.call("GET", "item:"+r.key)
				}
				return &reply{status: c.status}
			}
			found := s.audit(t)
			expectStopped(t, found, c.reason)
			if len(found.Checks) != len(Names()) || slices.ContainsFunc(s.sent, isWrite) {
				t.Errorf("%d checks are listed; a write was sent: %t", len(found.Checks), slices.ContainsFunc(s.sent, isWrite))
			}
		})
	}
}

// This has real sockets and a real clock, so it asserts only what a busy machine cannot change.
func TestARealServiceThatGoesAroundTheProxyStopsTheAudit(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	listener := testenv.Must(runner.Listen("0"))
	testenv.NoError(t, listener.Close())
	text := fmt.Sprintf(`{target: {url: "%s/{key}"}, timeout: 10s, proxies: {redis: {listen: %q}}, traffic: {%s}}`,
		server.URL, listener.Addr(), "reads: {rate: 1, keys: {zipf: 1.2, top: 10}}")
	setup := Setup{
		Runner:   runner.New(runner.Options{Redis: spec.Embedded}),
		Document: testenv.Must(scenarios.Parse("real.yaml", ".", []byte(text))),
		Rate:     20, Dir: func(string) string { return t.TempDir() },
	}
	defer setup.Runner.Close()
	found, _, err := Run(t.Context(), setup)
	testenv.NoError(t, err)
	expectStopped(t, found, listener.Addr().String())
}

func TestNothingIsWrittenWithoutLeave(t *testing.T) {
	t.Parallel()
	s := soundService()
	s.traffic = readTraffic + ", purge: {rate: 500, request: {method: DELETE}}"
	found := s.audit(t)
	expectCheck(t, found, "stale_fill", finding.Unknown, "--write")
	expectCheck(t, found, "cold_start", finding.Pass, "")
	if i := slices.IndexFunc(s.sent, isWrite); i >= 0 {
		t.Errorf("it sent %+v", s.sent[i])
	}
	if len(s.expired) > 0 {
		t.Errorf("it expired %q", s.expired)
	}
}

func TestOnlyStaleFillWritesAndOnlyToItemsThatItHasRead(t *testing.T) {
	t.Parallel()
	for name, traffic := range map[string]string{
		"a share of the reads": "mixed: {rate: 100, writes: 50%, keys: {zipf: 1.2, top: 1000}}",
		"a stream of its own":  readTraffic + ", edits: {rate: 500, request: {method: PATCH}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := soundService()
			s.traffic = traffic
			expectCheck(t, s.audit(t, "stampede", "absent_random", "stale_fill"), "stale_fill", finding.Pass, "")
			wasRead := map[string]bool{}
			for _, r := range s.sent {
				if isWrite(r) && (r.check != "stale_fill" || !wasRead[r.key]) {
					t.Errorf("it sent %+v", r)
				}
				wasRead[r.key] = true
			}
		})
	}
}

func TestChecksOfTheDatabaseAreUnknownIfItsQueriesAreNotSeen(t *testing.T) {
	t.Parallel()
	checks := []string{"cancelled_fill", "absent_repeated", "absent_random", "db_flood", "db_slow"}
	for name, change := range map[string]func(*service){
		"no proxy":           withoutDatabaseProxy,
		"a proxy not in use": func(s *service) { s.goesAroundDatabaseProxy = true },
		"other queries only": func(s *service) {
			s.goesAroundDatabaseProxy = true
			s.intercept = func(context.Context, request) *reply {
				_ = s.query("SELECT name FROM users WHERE id = ?", "1", func() {})
				return nil
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := soundService()
			change(s)
			found := s.audit(t, checks...)
			for _, check := range checks {
				expectCheck(t, found, check, finding.Unknown, "database")
			}
			if found.Verdict == verdict.Pass {
				t.Error("the audit passed, although no check that was asked for did")
			}
		})
	}
}

func TestAServiceWithEveryBugIsFoundOutAndNoKeyOrQueryIsShown(t *testing.T) {
	t.Parallel()
	s := soundService()
	s.instances, s.pool, s.bulkhead, s.workers, s.lookups = unlimited, unlimited, unlimited, 100, 6
	s.ttl = func(int) time.Duration { return time.Hour }
	s.passesFilter, s.cachesAbsent, s.detachesFill, s.secondDelete, s.survivesRedisError = always, false, false, 0, never
	found := s.audit(t)
	for _, check := range Names() {
		if check != "cold_start" { // any service that fills on a miss passes that
			expectCheck(t, found, check, finding.Fail, "")
		}
	}
	if found.Verdict != verdict.Fail {
		t.Errorf("the verdict is %s", found.Verdict)
	}
	text := string(testenv.Must(json.Marshal(found)))
	for _, private := range []string{"item:1", "FROM items", "version 0"} {
		if strings.Contains(text, private) {
			t.Errorf("the finding holds %q", private)
		}
	}
}

func TestAServiceWithNoPoolHasAtMost64QueriesHeld(t *testing.T) {
	t.Parallel()
	s := soundService()
	s.instances, s.pool, s.bulkhead = unlimited, unlimited, unlimited
	s.audit(t, "stampede", "db_flood", "db_slow")
	if s.mostHeld != 64 {
		t.Errorf("%d queries were held at once", s.mostHeld)
	}
}

func TestARedisThatHoldsEveryKeyIsAuditedByHidingThem(t *testing.T) {
	t.Parallel()
	s := soundService()
	s.instances = unlimited
	s.onStart = func(context.Context) {
		for id := range s.items {
			s.execute([]string{"SET", fmt.Sprint("item:", id+1), "preloaded", "PX", "3600000"})
		}
	}
	found := s.audit(t, "stampede", "db_flood", "cold_start")
	expectCheck(t, found, "stampede", finding.Fail, "")
	expectCheck(t, found, "db_flood", finding.Pass, "")
	expectCheck(t, found, "cold_start", finding.Pass, "")
	if !found.Baseline.Preloaded || len(s.expired) > 0 {
		t.Errorf("preloaded is %t, and it expired %q", found.Baseline.Preloaded, s.expired)
	}
}

func TestSessionsAndLocksAreNeverLost(t *testing.T) {
	t.Parallel()
	for _, mayExpire := range []bool{false, true} {
		s := soundService()
		s.mayExpire = mayExpire
		s.onStart = func(context.Context) {
			s.execute([]string{"SET", "session:" + strings.Repeat("9f86d081", 4), "signed in"})
			s.execute([]string{"SET", "lock:import", "1"})
		}
		duringCheck(s, func(context.Context, request) *reply {
			for _, key := range []string{"session:" + strings.Repeat("9f86d081", 4), "lock:import"} {
				if value, _ := s.call("GET", key); value == "" {
					t.Errorf("%s was lost; may expire: %t", key, mayExpire)
				}
			}
			return nil
		})
		expectCheck(t, s.audit(t, "same_ttl", "cold_start"), "cold_start", finding.Pass, "")
		if mayExpire != slices.Contains(s.expired, "item:1") {
			t.Errorf("may expire: %t, and it expired %q", mayExpire, s.expired)
		}
	}
}

func TestAShortListOfKeysIsUsedAgain(t *testing.T) {
	t.Parallel()
	s := soundService()
	s.items = 100
	checks := []string{"same_ttl", "stampede", "db_flood", "db_slow"}
	found := s.audit(t, checks...)
	for _, check := range checks {
		expectCheck(t, found, check, finding.Pass, "")
	}
}

func TestTheRateIsOneThatTheServiceHoldsEasily(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		readTime    time.Duration // of the only worker
		least, most float64
	}{
		{0, fastestRate, fastestRate},
		{20 * time.Millisecond, slowestRate, 25},
	} {
		s := soundService()
		s.rate, s.workers = 0, 1
		s.intercept = func(context.Context, request) *reply {
			time.Sleep(c.readTime)
			return nil
		}
		found := s.audit(t, "same_ttl")
		if found.Baseline == nil {
			t.Fatalf("with reads of %s, the audit stopped: %s", c.readTime, found.Stopped)
		}
		if rate := found.Baseline.Rate; rate < c.least || rate > c.most {
			t.Errorf("with reads of %s, the rate is %v", c.readTime, rate)
		}
	}
}

func TestReadsLeftOverFromTheRateSearchAreNotCalmTraffic(t *testing.T) {
	t.Parallel()
	s := soundService()
	s.rate, s.workers = 0, unlimited
	var underWay atomic.Int64
	s.intercept = func(_ context.Context, r request) *reply {
		isOverloaded := underWay.Add(1) > 2
		time.Sleep(20 * time.Millisecond)
		underWay.Add(-1)
		if !isOverloaded {
			return nil
		}
		// It gets round to these only after their clients have left.
		time.Sleep(1900 * time.Millisecond)
		_, _ = s.call("GET", "item:"+r.key)
		return &reply{status: http.StatusOK}
	}
	found := s.audit(t, "redis_slow")
	if found.Baseline == nil || found.Baseline.Cached.Lookups != 1 {
		t.Fatalf("a cached read makes one lookup, and the baseline is %+v", found.Baseline)
	}
	expectCheck(t, found, "redis_slow", finding.Pass, "")
}

func TestACheckDuringAStallIsMadeAgain(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		stall            time.Duration
		stalls, attempts int
		want             finding.Status
	}{
		{100 * time.Millisecond, 3, 1, finding.Pass},
		{101 * time.Millisecond, 2, 3, finding.Pass},
		{101 * time.Millisecond, 3, 3, finding.Unknown},
	} {
		s, attempts := soundService(), 0
		s.stall = func() time.Duration {
			attempts++
			if attempts > c.stalls {
				return 0
			}
			return c.stall
		}
		expectCheck(t, s.audit(t, "same_ttl"), "same_ttl", c.want, "")
		if attempts != c.attempts {
			t.Errorf("with %d stalls of %s, it made %d attempts", c.stalls, c.stall, attempts)
		}
	}
}

func TestAServiceThatDiesDuringACheckDoesNotPassIt(t *testing.T) {
	t.Parallel()
	s := soundService()
	duringCheck(s, func(context.Context, request) *reply {
		s.locked(func() { s.died = errors.New("the service exited") })
		return nil
	})
	expectStopped(t, s.audit(t, "same_ttl", "stampede"), "exited")
}
