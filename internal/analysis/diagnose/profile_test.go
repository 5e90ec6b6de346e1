package diagnose

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func profileOf(statement record.Statement, patterns ...record.KeyPattern) record.Wire {
	for i := range patterns {
		patterns[i].Use = record.UseCache
	}
	statement.Kind = record.ReadStatement
	return record.Wire{
		Cache:    &record.CacheProfile{Patterns: patterns},
		Database: &record.DatabaseProfile{Statements: []record.Statement{statement}},
	}
}

func ttls(least, p10, p50, p90, most int64) record.Spread {
	return record.Spread{Count: 100, Min: least, P10: p10, P50: p50, P90: p90, Max: most}
}

func TestProtectionsNeedGoodEvidence(t *testing.T) {
	fifty := record.HistogramOf(map[time.Duration]int64{time.Millisecond: 50})
	oneFill := record.KeyPattern{Misses: 80, WorstHerd: 80, WorstHerdFills: 1, MostFills: 1}
	for name, c := range map[string]struct {
		pattern   record.KeyPattern
		statement record.Statement
		want      string
	}{
		"jitter":             {pattern: record.KeyPattern{TTL: ttls(3600, 3660, 3900, 4140, 4200)}, want: "ttl_jitter"},
		"one TTL":            {pattern: record.KeyPattern{TTL: ttls(3600, 3600, 3600, 3600, 3600)}},
		"three fixed TTLs":   {pattern: record.KeyPattern{TTL: ttls(600, 600, 1800, 3600, 3600)}},
		"five fixed TTLs":    {pattern: record.KeyPattern{TTL: ttls(60, 120, 300, 500, 900), FixedTTLs: true}},
		"a lock":             {pattern: record.KeyPattern{Rebuild: fifty, LockedFills: 50, MostFills: 1}, want: "mutex"},
		"a rare lock":        {pattern: record.KeyPattern{Rebuild: fifty, LockedFills: 4, MostFills: 1}},
		"a lock that failed": {pattern: record.KeyPattern{Rebuild: fifty, LockedFills: 50, MostFills: 18}},
		"a lock on one key": {
			pattern: record.KeyPattern{WorstHerd: 43, WorstHerdFills: 2, MostFills: 2, LockedFills: 1}, want: "mutex",
		},
		"a herd and one fill": {pattern: oneFill, want: "singleflight"},
		"rebuilds given up":   {pattern: oneFill, statement: record.Statement{Count: 80, MostIdentical: 50}},
		"an uncached query":   {oneFill, record.Statement{Count: 900, MostIdentical: 50}, "singleflight"},
		"a small herd":        {pattern: record.KeyPattern{WorstHerd: 3, WorstHerdFills: 1, MostFills: 1}},
		"a herd with no fill": {pattern: record.KeyPattern{WorstHerd: 80}},
		"markers":             {record.KeyPattern{Markers: 40}, record.Statement{NotFound: 40}, "null_cache"},
		"flags":               {pattern: record.KeyPattern{Markers: 40}},
	} {
		var got []string
		for _, p := range Protections(&record.Run{End: record.End{Wire: profileOf(c.statement, c.pattern)}}) {
			got = append(got, p.Mitigation)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
	if got := Protections(&record.Run{}); got != nil {
		t.Errorf("with no profile: %v", got)
	}
}

func diagnoseWith(wire record.Wire, to func(*wireState)) Episode {
	run := record.Run{Intervals: simulateWire(shop, 1, during(to)...), End: record.End{Wire: wire}}
	return OfRun(&run).Episodes[0]
}

func TestARemedyIsDroppedOnlyIfTheKeysConcernedHaveIt(t *testing.T) {
	expiry := func(s *wireState) { s.expired = 0.5 }
	for jitteredMisses, recommended := range map[int64]bool{10: true, 100: true, 1000: false} {
		jittered := record.KeyPattern{Pattern: "user:*", Misses: jitteredMisses, TTL: ttls(3600, 3660, 3900, 4140, 4200)}
		e := diagnoseWith(profileOf(record.Statement{}, jittered, record.KeyPattern{Pattern: "page:*", Misses: 100}), expiry)
		if slices.Contains(e.Mitigations(nil), "ttl_jitter") != recommended {
			t.Errorf("with %d misses of keys with jitter, and 100 of others: %v", jitteredMisses, e.Mitigations(nil))
		}
	}
}

func TestEvidenceNamesOnlyWhatAccountsForNearlyAll(t *testing.T) {
	page := record.KeyPattern{Pattern: "page:*", MostFills: 30, Unfilled: 90, Misses: 100}
	user := record.KeyPattern{Pattern: "user:*", MostFills: 2, Unfilled: 10, Misses: 100}
	wire := profileOf(record.Statement{Text: "SELECT ?", NotFound: 90}, page, user)
	for _, c := range []struct {
		to   func(*wireState)
		text string
		says bool
	}{
		{func(s *wireState) { s.hot = 0.5 }, "page:* was rebuilt 30 times", true},
		{func(s *wireState) { s.absent = 0.5 }, "page:* had 90%", true},
		{func(s *wireState) { s.absent = 0.5 }, "SELECT ?", true},
		{func(s *wireState) { s.lost = 0.5 }, ":*", false},
	} {
		if evidence := strings.Join(diagnoseWith(wire, c.to).Evidence, " "); strings.Contains(evidence, c.text) != c.says {
			t.Errorf("want %q %v in: %s", c.text, c.says, evidence)
		}
	}
}

func TestAKeyThatCouldNotBeFilledShowsNoCoalescing(t *testing.T) {
	once := func(d time.Duration) record.Histogram { return record.HistogramOf(map[time.Duration]int64{d: 1}) }
	pattern := record.KeyPattern{WorstHerd: 80, WorstHerdFills: 1, MostFills: 1, Rebuild: once(3 * time.Second)}
	for longestRequest, want := range map[time.Duration]int{20 * time.Millisecond: 0, 3 * time.Second: 1} {
		run := record.Run{
			Intervals: []record.Interval{{Streams: []record.Stream{{Latency: once(longestRequest)}}}},
			End:       record.End{Wire: profileOf(record.Statement{}, pattern)},
		}
		if got := Protections(&run); len(got) != want {
			t.Errorf("with requests of up to %v: %v", longestRequest, got)
		}
	}
}

func TestCoalescingIsNotRecommendedBesideALock(t *testing.T) {
	locked := record.KeyPattern{Pattern: "page:*", Misses: 100, LockedFills: 50, MostFills: 1}
	e := diagnoseWith(profileOf(record.Statement{}, locked), func(s *wireState) { s.lost = 0.5 })
	if got := e.Mitigations(nil); !slices.Equal(got, []string{"warmup", "db_limit"}) {
		t.Errorf("got %v", got)
	}
}
