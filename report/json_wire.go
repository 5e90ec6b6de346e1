package report

import "github.com/cachedrill/cachedrill/record"

// The wire's profiles in result.json. They have the raw record's fields, with percentiles
// in place of histograms. An outer field hides the embedded one of the same JSON name.
type (
	cacheJSON struct {
		*record.CacheProfile
		PerRequest *float64         `json:"lookups_per_request"`
		Latency    *percentilesJSON `json:"latency"`
		Patterns   []patternJSON    `json:"patterns"`
		HotKeys    []record.HotKey  `json:"hot_keys"`
	}
	patternJSON struct {
		record.KeyPattern
		Rebuild *percentilesJSON `json:"rebuild"`
	}
	databaseJSON struct {
		*record.DatabaseProfile
		PerRequest *float64         `json:"queries_per_request"`
		Latency    *percentilesJSON `json:"latency"`
		Statements []statementJSON  `json:"statements"`
	}
	statementJSON struct {
		record.Statement
		Latency *percentilesJSON `json:"latency"`
	}
	percentilesJSON struct {
		P50 float64 `json:"p50_ms"`
		P99 float64 `json:"p99_ms"`
		Max float64 `json:"max_ms"`
	}
)

func newCacheJSON(run *runView) *cacheJSON {
	profile := run.Wire.Cache
	if profile == nil {
		return nil
	}
	cache := &cacheJSON{
		CacheProfile: profile, PerRequest: orNull(run.lookupsPerRequest()), Latency: newPercentilesJSON(profile.Latency),
		Patterns: []patternJSON{}, HotKeys: nonNil(profile.HotKeys),
	}
	for _, p := range profile.Patterns {
		cache.Patterns = append(cache.Patterns, patternJSON{p, newPercentilesJSON(p.Rebuild)})
	}
	return cache
}

func newDatabaseJSON(run *runView) *databaseJSON {
	profile := run.Wire.Database
	if profile == nil {
		return nil
	}
	database := &databaseJSON{
		DatabaseProfile: profile, PerRequest: orNull(run.queriesPerRequest()),
		Latency: newPercentilesJSON(profile.Latency), Statements: []statementJSON{},
	}
	for _, s := range profile.Statements {
		database.Statements = append(database.Statements, statementJSON{s, newPercentilesJSON(s.Latency)})
	}
	return database
}

func newPercentilesJSON(h record.Histogram) *percentilesJSON {
	if h.IsZero() {
		return nil
	}
	ms := func(percentile float64) float64 { return float64(h.Percentile(percentile)) / 1e6 }
	return &percentilesJSON{ms(50), ms(99), ms(100)}
}
