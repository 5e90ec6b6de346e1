package audit

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// Each table has a case on either side of the thresholds in docs/audit.md, and cases in which the experiment does
// not reach the service. Those must be unknown, and never pass.

const (
	wantPass    = finding.Pass
	wantFail    = finding.Fail
	wantUnknown = finding.Unknown
)

// duringCheck intercepts the requests of an experiment, and leaves the service sound until then.
func duringCheck(s *service, intercept func(ctx context.Context, r request) *reply) {
	s.intercept = func(ctx context.Context, r request) *reply {
		if r.check == "" {
			return nil
		}
		return intercept(ctx, r)
	}
}

// answering has something in front of the service, such as a CDN or a rate limiter, answer an experiment's requests.
func answering(status int) func(*service) {
	return func(s *service) {
		duringCheck(s, func(context.Context, request) *reply { return &reply{status: status} })
	}
}

func withoutDatabaseProxy(s *service) { s.databaseProxy = false }

func withLocalCache(s *service) { s.localCache = true }

func withFewKeys(s *service) { s.items, s.localCache = 20, true }

func withoutFaults(s *service) { s.faultError = "it hit nothing" }

func firstN(n int) func(int) bool { return func(i int) bool { return i <= n } }

func TestStampede(t *testing.T) {
	t.Parallel()
	instances := func(n int) func(*service) {
		return func(s *service) { s.instances, s.pool, s.bulkhead = n, unlimited, unlimited }
	}
	testCheck(t, "stampede", []checkCase{
		{"one rebuild", nil, wantPass, "once"},
		{"one for each of 29 instances", instances(29), wantPass, "29"},
		{"too many instances to tell", instances(35), wantUnknown, "35"},
		{"nearly one for each read", instances(36), wantFail, "36"},
		{"a herd as large as the pool", func(s *service) { s.instances = unlimited }, wantFail, ""},
		{"a herd as large as the workers", func(s *service) { s.instances, s.workers = unlimited, 4 }, wantFail, ""},
		{"one worker", func(s *service) { s.instances, s.workers = unlimited, 1 }, wantUnknown, ""},
		{"one fill", withoutDatabaseProxy, wantPass, "once"},
		{"a fill for each read", func(s *service) {
			instances(unlimited)(s)
			withoutDatabaseProxy(s)
		}, wantFail, "40"},
		{"no keys for the control", func(s *service) { s.items, s.localCache = 22, true }, wantUnknown, "--keys"},
	})
}

func TestCancelledFill(t *testing.T) {
	t.Parallel()
	testCheck(t, "cancelled_fill", []checkCase{
		{"detached", nil, wantPass, ""},
		{"ends with its client", func(s *service) { s.detachesFill = false }, wantFail, "hung up"},
		{"ends with a patient client", func(s *service) {
			s.detachesFill, s.sets = false, []string{"timeout=5s"}
		}, wantFail, "5 s"},
		{"detached, behind a local cache", withLocalCache, wantPass, ""},
	})
}

func TestAbsentRepeated(t *testing.T) {
	t.Parallel()
	// forgets loses the marker of the deleted item before each of its first n reads.
	forgets := func(n int) func(*service) {
		return func(s *service) {
			var reads atomic.Int64
			duringCheck(s, func(_ context.Context, r request) *reply {
				if r.key == deletedItem && next(&reads) <= n {
					s.execute([]string{"DEL", "item:" + r.key})
				}
				return nil
			})
		}
	}
	const beforeLastTwelve = 1 + 12
	testCheck(t, "absent_repeated", []checkCase{
		{"absence is cached", func(s *service) { s.passesFilter = always }, wantPass, ""},
		{"any absent ID", func(s *service) { s.passesFilter, s.cachesAbsent = always, false }, wantFail, "24 of"},
		{"only a deleted item", func(s *service) { s.cachesAbsent = false }, wantFail, "24 of"},
		{"6 of the last 12", forgets(beforeLastTwelve + 6), wantPass, ""},
		{"7 of the last 12", forgets(beforeLastTwelve + 7), wantFail, "19 of"},
	})
}

func TestAbsentRandom(t *testing.T) {
	t.Parallel()
	const askedWhileLearning = 1
	leaks := func(n int) func(*service) {
		return func(s *service) { s.passesFilter = firstN(askedWhileLearning + n) }
	}
	testCheck(t, "absent_random", []checkCase{
		{"a filter", nil, wantPass, "0 of 80"},
		{"a tenth gets through", leaks(8), wantPass, "8 of 80"},
		{"over a tenth gets through", leaks(9), wantFail, "9 of 80"},
		{"no filter", leaks(unlimited), wantFail, "80 of 80"},
	})
}

func TestSameTTL(t *testing.T) {
	t.Parallel()
	ttls := func(ttl func(n int) time.Duration) func(*service) { return func(s *service) { s.ttl = ttl } }
	spreadBy := func(share float64) func(*service) {
		return ttls(func(n int) time.Duration { return seconds(3600 * (1 + share*float64(n%10)/9)) })
	}
	// bunched gives so many of any 40 keys in a row one TTL, far from those of the rest.
	bunched := func(keys int) func(*service) {
		return ttls(func(n int) time.Duration {
			if n%40 < keys {
				return time.Minute
			}
			return time.Hour + time.Duration(n%40)*time.Minute
		})
	}
	testCheck(t, "same_ttl", []checkCase{
		{"no spread", spreadBy(0), wantFail, "40 of 40"},
		{"just under 2%", spreadBy(0.019), wantFail, "40 of 40"},
		{"just over 2%", spreadBy(0.021), wantPass, ""},
		{"under a third are alike", bunched(13), wantPass, ""},
		{"over a third are alike", bunched(14), wantFail, "14 of 40"},
		{"two fixed TTLs", ttls(func(n int) time.Duration { return time.Duration(1+n%2) * time.Hour }), wantFail, ""},
		{"no TTL", ttls(func(int) time.Duration { return 0 }), wantPass, "no TTL"},
		{"a warm-up with one TTL", func(s *service) {
			s.onStart = func(context.Context) {
				for i := range 20 {
					_, _ = s.call("SET", "item:"+strconv.Itoa(i+1), "text", "PX", "600000")
				}
			}
		}, wantFail, "20 of 20"},
		{"too few keys", withFewKeys, wantUnknown, "--keys"},
	})
}

func TestRedisOutages(t *testing.T) {
	t.Parallel()
	// failing has n reads fail in the middle of the outage, of the 100 that are judged at the default rate.
	failing := func(n int, rate float64) func(*service) {
		return func(s *service) {
			s.rate, s.survivesRedisError = rate, func(i int) bool { return i <= 10 || i > 10+n }
		}
	}
	for _, check := range []string{"redis_down", "redis_silent"} {
		t.Run(check, func(t *testing.T) {
			t.Parallel()
			testCheck(t, check, []checkCase{
				{"one failure is over 1%", failing(1, 20), wantPass, "49 of 50"},
				{"two failures are over 1%", failing(2, 40), wantFail, "2 of 100"},
				{"two failures are 1%", failing(2, 80), wantPass, "198 of 200"},
				{"no fallback", func(s *service) { s.survivesRedisError = never }, wantFail, "100 of 100"},
				{"a fallback behind a local cache", withLocalCache, wantPass, ""},
				{"no fallback behind a local cache", func(s *service) {
					s.localCache, s.survivesRedisError = true, never
				}, wantFail, ""},
				{"no key that needs Redis", withFewKeys, wantUnknown, "--keys"},
				{"a fault that hit nothing", withoutFaults, wantUnknown, "it hit nothing"},
			})
		})
	}
}

func TestRedisSilentTimeouts(t *testing.T) {
	t.Parallel()
	waits := func(d time.Duration) func(*service) { return func(s *service) { s.redisTimeout = d } }
	someHang := func(isFull bool) func(*service) {
		return func(s *service) {
			s.machineIsFull = isFull
			s.survivesRedisError = func(n int) bool {
				if n%10 == 0 {
					time.Sleep(time.Second)
				}
				return true
			}
		}
	}
	testCheck(t, "redis_silent", []checkCase{
		{"just under the clients'", waits(950 * time.Millisecond), wantPass, "100 of 100"},
		{"just over the clients'", waits(1010 * time.Millisecond), wantFail, "100 of 100"},
		{"longer than the fault", waits(time.Minute), wantFail, "100 of 100"},
		{"a few on a quiet machine", someHang(false), wantFail, "10 of 100"},
		{"a few on a full machine", someHang(true), wantUnknown, ""},
	})
}

func TestRedisSlow(t *testing.T) {
	t.Parallel()
	testCheck(t, "redis_slow", []checkCase{
		{"4 round trips", func(s *service) { s.lookups = 4 }, wantPass, ""},
		{"5 round trips", func(s *service) { s.lookups = 5 }, wantFail, "5 times"},
		{"reads queue for a worker", func(s *service) { s.lookups, s.workers = 2, 1 }, wantFail, ""},
		{"reads fail quickly", func(s *service) {
			s.redisTimeout, s.survivesRedisError = 10*time.Millisecond, never
		}, wantFail, "failed"},
		{"a local cache", withLocalCache, wantPass, ""},
		{"a fault that hit nothing", withoutFaults, wantUnknown, "it hit nothing"},
	})
}

func TestDBFlood(t *testing.T) {
	t.Parallel()
	limits := func(pool, bulkhead int) func(*service) {
		return func(s *service) { s.pool, s.bulkhead = pool, bulkhead }
	}
	testCheck(t, "db_flood", []checkCase{
		{"a pool of 20", limits(20, unlimited), wantPass, "20"},
		{"a pool of 21", limits(21, unlimited), wantFail, "21"},
		{"no limit", limits(unlimited, unlimited), wantFail, "64"},
		{"refusals in the first burst", limits(unlimited, 40), wantPass, "24"},
		{"refusals only in the larger burst", limits(unlimited, 150), wantPass, "256"},
		{"too few refusals in the larger burst", limits(unlimited, 240), wantFail, ""},
		{"too few keys", withFewKeys, wantUnknown, "--keys"},
	})
}

func TestDBSlow(t *testing.T) {
	t.Parallel()
	workers := func(n int) func(*service) { return func(s *service) { s.workers, s.bulkhead = n, unlimited } }
	testCheck(t, "db_slow", []checkCase{
		{"a bulkhead keeps workers free", func(s *service) { s.workers, s.bulkhead = 64, 8 }, wantPass, "256"},
		{"misses take 8 workers", workers(8), wantFail, "With 16 "},
		{"misses take 200 workers", workers(200), wantFail, "With 256 "},
		{"more workers than misses", workers(300), wantPass, "256"},
		{"a cached read makes a query", func(s *service) {
			s.intercept = func(context.Context, request) *reply {
				_ = s.query("SELECT name FROM users WHERE id = ?", "1", func() {})
				return nil
			}
		}, wantFail, "1 query"},
		{"too few keys", withFewKeys, wantUnknown, "--keys"},
	})
}

func TestColdStart(t *testing.T) {
	t.Parallel()
	// needsPreloadedKey has every read fail without a key that only a job writes, some time after it is missed.
	needsPreloadedKey := func(reloadAfter time.Duration) func(*service) {
		return func(s *service) {
			var missedAt time.Time
			s.onStart = func(context.Context) { s.fill("rates", "text") }
			s.intercept = func(context.Context, request) *reply {
				if value, _ := s.call("GET", "rates"); value != "" {
					return nil
				}
				var isDue bool
				s.withState(func() {
					if missedAt.IsZero() {
						missedAt = time.Now()
					}
					isDue = time.Since(missedAt) >= reloadAfter
				})
				if isDue {
					s.fill("rates", "text")
				}
				return &reply{status: http.StatusInternalServerError}
			}
		}
	}
	testCheck(t, "cold_start", []checkCase{
		{"refills on a miss", nil, wantPass, ""},
		{"refills behind a local cache", withLocalCache, wantPass, ""},
		{"recovers in 17 s", needsPreloadedKey(17 * time.Second), wantPass, ""},
		{"recovers in 23 s", needsPreloadedKey(23 * time.Second), wantFail, "status 500"},
		{"never refills", func(s *service) {
			duringCheck(s, func(_ context.Context, r request) *reply {
				_, _ = s.call("GET", "item:"+r.key)
				return &reply{status: http.StatusOK}
			})
		}, wantFail, "misses"},
	})
}

func TestStaleFill(t *testing.T) {
	t.Parallel()
	deletesAgain := func(after time.Duration) func(*service) { return func(s *service) { s.secondDelete = after } }
	writes := func(status int) func(*service) {
		return func(s *service) {
			duringCheck(s, func(_ context.Context, r request) *reply {
				if r.method == http.MethodGet {
					return nil
				}
				return &reply{status: status}
			})
		}
	}
	testCheck(t, "stale_fill", []checkCase{
		{"one delete", deletesAgain(0), wantFail, ""},
		{"a second delete within 3 s", deletesAgain(2800 * time.Millisecond), wantPass, ""},
		{"a second delete after 3 s", deletesAgain(3300 * time.Millisecond), wantFail, ""},
		{"one delete, with no view of the database", func(s *service) {
			s.secondDelete, s.databaseProxy = 0, false
		}, wantFail, ""},
		{"one delete, behind a local cache", func(s *service) { s.secondDelete, s.localCache = 0, true }, wantFail, ""},
		{"a second delete, behind a local cache", withLocalCache, wantPass, ""},
		{"a write that is refused", writes(http.StatusMethodNotAllowed), wantUnknown, "405"},
		{"a write that changes nothing", writes(http.StatusOK), wantUnknown, ""},
	})
}

func TestNoCheckPassesIfItsRequestsNeverReachTheService(t *testing.T) {
	t.Parallel()
	for _, check := range Names() {
		if strings.HasPrefix(check, "redis_") {
			continue // the session says whether a fault hit anything, and their tables have that case
		}
		for _, status := range []int{http.StatusOK, http.StatusNotFound, http.StatusTooManyRequests} {
			if status == http.StatusNotFound && strings.HasPrefix(check, "absent_") {
				continue // to turn absent IDs away early is the fix
			}
			t.Run(check+"/"+strconv.Itoa(status), func(t *testing.T) {
				t.Parallel()
				s := soundService()
				answering(status)(s)
				found := s.audit(t, check).Checks[0]
				if found.Status == wantPass {
					t.Errorf("it passed: %s", found.Evidence)
				}
			})
		}
	}
}
