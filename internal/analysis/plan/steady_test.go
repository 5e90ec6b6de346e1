package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/target/cache"
)

func TestARunFromTheSteadyStateStaysInIt(t *testing.T) {
	for _, mitigations := range []string{
		"{}", "{ttl_jitter: true, null_cache: true}", "{logical_expiry: true}", "{local_cache: {size: 50k}, mutex: true}",
	} {
		const yaml = `{duration: 10s, settle: 2s, cache: {ttl: 5m, preload: steady}, mitigations: %s,
			traffic: {a: {rate: 5k, keys: {zipf: 1, offset: 9}, writes: 1%%}, b: {rate: 100, keys: {absent: 1k}}}}`
		p := estimated(t, yaml, mitigations).Phases[0]
		near(t, mitigations+" demand", p.Run.DBDemand, p.LongRun.DBDemand, 0.02)

		s := resolved(t, yaml, mitigations)
		state, err := SteadyState(s, s.Variants[0])
		if err != nil {
			t.Fatal(err)
		}
		near(t, mitigations+" keys", state.Keys(), p.LongRun.RedisKeys, 0.001)
	}
}

func TestASteadyStartIsOfThePhaseThatItNames(t *testing.T) {
	for preload, want := range map[string]float64{"steady": 10, "{steady: peak}": 1010} {
		s := resolved(t, `{duration: 10s, phases: {calm: 0s, peak: 5s}, cache: {preload: %s}, traffic: {
			a: {rate: 100, keys: {uniform: 10}}, b: {from: 5s, rate: 10k, keys: {uniform: 1k, offset: 50}}}}`, preload)
		state, err := SteadyState(s, s.Variants[0])
		if err != nil {
			t.Fatal(err)
		}
		near(t, preload, state.Keys(), want, 0.001)
	}
}

func TestASteadyStartHasOnlyTheNullMarkersThatMatter(t *testing.T) {
	const scraper = "traffic: {a: {rate: 1k, keys: {absent: random}}}, mitigations: {null_cache: true}"
	for settings, want := range map[string]float64{
		scraper:                               0,
		scraper + ", redis: {maxmemory: 1GB}": 120_000,

		"traffic: {a: {rate: 1M, keys: {absent: 100k}}}, mitigations: {null_cache: true, bloom: {false_positive: 1%}}": 1000,
	} {
		s := resolved(t, `{duration: 1s, cache: {preload: steady}, %s}`, settings)
		state, err := SteadyState(s, s.Variants[0])
		if err != nil {
			t.Fatal(err)
		}
		near(t, settings, state.Keys(), want, 0.1)
	}
}

func traceFile(t *testing.T, lines string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys.txt")
	if err := os.WriteFile(path, []byte(lines), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestASteadyStartIsRefusedWhereItIsNotKnown(t *testing.T) {
	for settings, want := range map[string]string{
		"traffic: {a: {rate: 1, keys: {trace: " + traceFile(t, "1\n") + "}}}":      "a trace does not give",
		"traffic: {a: {rate: 1k}}, redis: {maxmemory: 5MB, eviction: allkeys-lfu}": "under allkeys-lfu",
	} {
		s := resolved(t, `{duration: 1s, cache: {preload: steady}, %s}`, settings)
		if _, err := SteadyState(s, s.Variants[0]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestHistoryKnowsNothingOfLaterTrafficOrOfKeysThatComeOnce(t *testing.T) {
	s := resolved(t, `{duration: 4s, mitigations: {fallback: true}, traffic: {
		first: {rate: 1, arrivals: uniform, keys: {trace: %s}}, later: {from: 2s, rate: 100, keys: {ids: [9]}}}}`,
		traceFile(t, "7\n5\n7\n6\n8\n"))
	history, err := History(s, s.Variants[0])
	if err != nil || len(history) != 1 || history[0] != (cache.Popularity{First: 7, Last: 7, Share: 1}) {
		t.Errorf("got %v, %v", history, err)
	}
}

// The batch was not stored by an instance, so the refreshes of its local copies do not fall due with it.
func TestLocalCopiesOfASteadyStartOutlastTheBatch(t *testing.T) {
	p := estimated(t, `{duration: 4s, cache: {ttl: 1m, preload: steady, batch: {top: 6k, expires: 0s}},
		mitigations: {local_cache: {refresh: 1m}}, traffic: {a: {rate: 6k, keys: {uniform: 6k}}}}`).Phases[0]
	near(t, "demand", p.Run.DBDemand, 6000.0/61, 1) // each copy is refreshed every 61 s; the model is within a factor of 2
}
