package plan

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/scenarios"
)

func resolved(t testing.TB, format string, args ...any) *scenarios.Scenario {
	t.Helper()
	d, err := scenarios.Parse("test.yaml", ".", fmt.Appendf(nil, format, args...))
	if err != nil {
		t.Fatal(err)
	}
	s, err := d.Resolve(scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func estimated(t *testing.T, format string, args ...any) Variant {
	t.Helper()
	p, err := Of(resolved(t, format, args...))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := json.Marshal(p); err != nil { // which refuses NaN and infinity
		t.Fatal(err)
	}
	return p.Variants[0]
}

func within(t *testing.T, what string, got, want, gap float64) {
	t.Helper()
	if !(math.Abs(got-want) <= gap) {
		t.Errorf("%s is %.5g, want %.5g ± %.2g", what, got, want, gap)
	}
}

func near(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	within(t, what, got, want, want*share)
}

func TestRenewalHitRatio(t *testing.T) {
	for _, c := range []struct{ rate, ttl float64 }{{0.1, 1}, {1, 1}, {3, 3}, {0.002, 3600}} {
		p := estimated(t, `{duration: %vs, phases: {filling: 0s, full: %vs}, data: {products: 1M},
			database: {query_time: 0s}, cache: {ttl: %vs, preload: none}, traffic: {a: {rate: %f, keys: {zipf: 0}}}}`,
			20*c.ttl, 10*c.ttl, c.ttl, c.rate*1e6).Phases[1]
		want := c.rate * c.ttl / (1 + c.rate*c.ttl)
		within(t, fmt.Sprint(c, " long run"), *p.LongRun.RedisHitRatio, want, 0.001)
		within(t, fmt.Sprint(c, " run"), *p.Run.RedisHitRatio, want, 0.01)
		near(t, fmt.Sprint(c, " demand"), p.LongRun.DBDemand, c.rate*1e6*(1-want), 0.01)
	}
}

func TestCheHitRatioOfLRU(t *testing.T) {
	const room = emptyRedis + 40.1*(1<<20) // a 1 MB page is allocated 1 MiB
	v := estimated(t, `{duration: 1s, data: {products: 100, value_size: 1MB}, redis: {maxmemory: %.0f},
		cache: {ttl: 8760h}, traffic: {a: {rate: 1, keys: {zipf: 0.8}}}}`, room)
	within(t, "keys", v.Phases[0].LongRun.RedisKeys, 40, 0.15)
	within(t, "hit ratio", *v.Phases[0].LongRun.RedisHitRatio, 0.645, 0.003)
	if len(v.Warnings) != 1 || !strings.Contains(v.Warnings[0], "Redis is full") {
		t.Errorf("warnings: %q", v.Warnings)
	}
}

func TestAShortRunFlattersAPreloadedCache(t *testing.T) {
	p := estimated(t, `{duration: 20s, data: {products: 10M}, traffic: {a: {rate: 10k, keys: {zipf: 0}}}}`).Phases[0]
	within(t, "run", p.Run.DBDemand, 0, 1e-6)
	near(t, "long run", p.LongRun.DBDemand, 10_000/(1+3.6), 0.001)
}

func TestQueriesForOneExpiry(t *testing.T) {
	for mitigation, want := range map[string]float64{
		"id_check": 201, "singleflight": 4, "mutex": 1, "logical_expiry": 1, "early_refresh": math.E,
	} {
		p := estimated(t, `{duration: 20s, database: {query_time: 200ms}, service: {instances: 4},
			cache: {batch: {top: 1, expires: 5s}},
			traffic: {a: {rate: 1000, keys: {ids: [1]}}}, mitigations: {%s: true}}`, mitigation).Phases[0]
		near(t, mitigation+" in the run", p.Run.DBDemand*20, want, 0.01)
		near(t, mitigation+" in the long run", p.LongRun.DBDemand*3600, want, 0.01)
	}
}

func TestAbsentIDs(t *testing.T) {
	for _, c := range []struct {
		absent, mitigations string
		demand, keys        float64
	}{
		{"random", "{}", 10_000, 0},
		{"random", "{null_cache: {ttl: 2m}}", 10_000, 1.2e6},
		{"100", "{null_cache: {ttl: 100s}, singleflight: true}", 1, 100},
		{"random", "{bloom: {false_positive: 1%}}", 100, 0},
		{"random", "{id_check: true}", 10_000, 0},
		{"malformed", "{id_check: true}", 0, 0},
	} {
		f := estimated(t, `{duration: 1s, traffic: {a: {rate: 10k, keys: {absent: %s}}}, mitigations: %s}`,
			c.absent, c.mitigations).Phases[0].LongRun
		near(t, fmt.Sprint(c, " demand"), f.DBDemand, c.demand, 0.01)
		near(t, fmt.Sprint(c, " keys"), f.RedisKeys, c.keys, 0.01)
	}
}

func TestStreamsShareTheirKeysAndWritesEvictThem(t *testing.T) {
	p := estimated(t, `{duration: 100s, settle: 20s, database: {query_time: 0s}, traffic: {
		readers: {rate: 300, keys: {uniform: 100}},
		writers: {rate: 100, writes: 100%%, keys: {zipf: 0, top: 100}}}}`).Phases[0]
	within(t, "long run", *p.LongRun.RedisHitRatio, 0.75, 0.002)
	within(t, "run", *p.Run.RedisHitRatio, 0.75, 0.002)
	within(t, "writes", p.Writes, 100, 1e-9)
}

func TestLongListOfIDs(t *testing.T) {
	ids := make([]int, 5000)
	for i := range ids {
		ids[i] = 2 * (i + 1) // a fifth are past the catalogue
	}
	list, _ := json.Marshal(ids)
	f := estimated(t, `{duration: 1s, data: {products: 8000}, traffic: {a: {rate: 1000, keys: {ids: %s}}}}`,
		list).Phases[0].Run
	near(t, "demand", f.DBDemand, 200, 0.001)
}

func TestExpiryPeakAndColdStart(t *testing.T) {
	const scenario = `{duration: 1s, data: {products: 1M}, database: {query_time: 0s}, cache: {ttl: 30m},
		traffic: {a: {rate: 2M, keys: {zipf: 0}}},
		mitigations: {ttl_jitter: {spread: %v}, singleflight: true, db_limit: {rate: 100k}}}`
	for spread, want := range map[float64]float64{0: 1e6, 5.0 / 1800: 2e5, 0.1: 1e6 / 180} {
		near(t, fmt.Sprint("peak at ", spread), estimated(t, scenario, spread).Expiries[0].Peak, want, 0.001)
	}
	v := estimated(t, scenario, 0)
	near(t, "queries at the peak", v.Expiries[0].DBDemand, 1e6*(1-math.Exp(-2)), 0.001)
	near(t, "queries from cold", v.Phases[0].ColdStart.FirstSecond, 1e6*(1-math.Exp(-2)), 0.001)
	near(t, "overload", *v.Phases[0].ColdStart.Overloaded, 0.95e6/100e3, 0.001) // until 95% are loaded
}

func TestABulkheadBoundsTheCapacity(t *testing.T) {
	const scenario = `{duration: 1s, cache: {preload: none}, traffic: {a: {rate: 1k, keys: {absent: random}}},
		mitigations: {db_concurrency: {queries: %d}, drop_abandoned: true}}`
	for queries, overloaded := range map[int]bool{5: true, 50: false} { // of 10 ms each
		warnings := fmt.Sprint(estimated(t, scenario, queries).Warnings)
		if strings.Contains(warnings, "Demand is over") != overloaded || !strings.Contains(warnings, "drop_abandoned") {
			t.Errorf("with %d queries at once: %s", queries, warnings)
		}
	}
}

// Only an entry that an instance filled itself keeps that instance away from Redis.
func TestABatchBehindAWarmLocalCacheIsNotReloaded(t *testing.T) {
	p := estimated(t, `{duration: 4s, phases: {before: 0s, due: 2s}, data: {products: 1000},
		cache: {ttl: 20s, batch: {top: 1000, expires: 2s}},
		traffic: {a: {rate: 1000, keys: {zipf: 0}}}, mitigations: {local_cache: true}}`).Phases[1]
	near(t, "queries", p.Run.DBDemand*2, 1000*(math.Exp(-2)-math.Exp(-4)), 0.1) // the keys first read in this phase
}

func TestExpiredKeysTakeMemoryUntilRedisFindsThem(t *testing.T) {
	perKey := func(rate string) float64 {
		f := estimated(t, `{duration: 1s, data: {products: 4000M}, cache: {ttl: 8760h},
		traffic: {a: {rate: %s, keys: {zipf: 0}}}}`, rate).Phases[0].LongRun
		return f.RedisMemory / f.RedisKeys
	}
	if slow, fast := perKey("0.1"), perKey("100"); slow < 770 || slow > 810 || fast < 1.05*slow || fast > 1.2*slow {
		t.Errorf("%.0f bytes a key when few expire, and %.0f when many do", slow, fast)
	}
}

func TestBloomMemory(t *testing.T) {
	for rate, bits := range map[string]float64{"1%": 9.59, "0.1%": 14.38, "0.01%": 19.17} {
		b := estimated(t, `{duration: 1s, data: {products: 10M}, service: {instances: 200}, traffic: {a: {rate: 3M}},
			mitigations: {bloom: {false_positive: %s}}}`, rate).Bloom
		near(t, "memory at "+rate, b.Bytes*float64(b.Copies), 200*10e6*bits/8, 0.001)
	}
}

// A trace that saw a quarter of the keys predicts traffic that reaches them all.
func TestTraceIsASample(t *testing.T) {
	var keys strings.Builder
	draw := zipfDraws(0.9, 200_000)
	for range 150_000 {
		fmt.Fprintf(&keys, "sku-%d\n", draw())
	}
	file := filepath.Join(t.TempDir(), "keys.txt")
	if err := os.WriteFile(file, []byte(keys.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, ttl := range []string{"1s", "10s", "30s"} { // up to twice the trace
		const scenario = `{duration: 1s, data: {products: %s}, cache: {ttl: %s}, traffic: {a: {rate: 10k, keys: %s}}}`
		want := estimated(t, scenario, "200k", ttl, "{zipf: 0.9}").Phases[0].LongRun
		got := estimated(t, scenario, "1", ttl, fmt.Sprintf("{trace: %q}", file)).Phases[0].LongRun
		within(t, "hit ratio at "+ttl, *got.RedisHitRatio, *want.RedisHitRatio, 0.01)
	}
	_, err := OfSample(resolved(t, `{duration: 1s, traffic: {a: {keys: {trace: %q}}}}`, file))
	if err == nil || !strings.Contains(err.Error(), "--rate") {
		t.Errorf("a trace with no times and no rate: %v", err)
	}
}

func TestExtremesGiveNumbers(t *testing.T) {
	for _, rate := range []string{"0", "0.001", "1000M"} {
		for _, ttl := range []string{"1ms", "8760h"} {
			p := estimated(t, `{duration: 24h, data: {products: 4000M}, cache: {ttl: %s}, service: {instances: 100000},
			redis: {topology: cluster},
				traffic: {a: {rate: %s, keys: {zipf: 10}, writes: 1%%}, b: {rate: %[2]s, keys: {absent: random}}},
				mitigations: {local_cache: true, null_cache: true, singleflight: true, early_refresh: true, logical_expiry: true}}`,
				ttl, rate).Phases[0]
			for _, f := range []Figures{p.LongRun, *p.Run} {
				badRatio := f.RedisHitRatio != nil && (*f.RedisHitRatio < 0 || *f.RedisHitRatio > 1)
				if f.DBDemand < 0 || f.DBDemand > p.Offered*1.001 || badRatio {
					t.Errorf("rate %s, TTL %s: %+v", rate, ttl, f)
				}
			}
		}
	}
}

func TestOwnServiceIsRefused(t *testing.T) {
	_, err := Of(resolved(t, `{duration: 1s, traffic: {a: {rate: 1}}, target: {url: "http://127.0.0.1:1/{key}"}}`))
	if err == nil || !strings.Contains(err.Error(), "remove target") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkLargeScenario(b *testing.B) {
	s := resolved(b, `{duration: 2h, data: {products: 10M}, service: {instances: 200}, redis: {maxmemory: 4GiB},
		traffic: {a: {rate: 3M, keys: {zipf: 0.9}}}, mitigations: {local_cache: true, ttl_jitter: true}}`)
	for b.Loop() {
		if _, err := Of(s); err != nil {
			b.Fatal(err)
		}
	}
}
