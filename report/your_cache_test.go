package report

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// observed is a service that makes three lookups and half a query for each request, with texts as given.
func observed(pattern, statement string) *record.Record {
	rec := ownService(4*time.Second, time.Second)
	run := &rec.Runs[0]
	for i := range run.Intervals {
		run.Intervals[i].Counts = counts{
			record.RedisHits: 250, record.RedisMisses: 50, record.RedisReplies: 350, record.RedisWaitTime: 175_000,
			record.DBSent: 50, record.DBQueries: 50, record.DBReplies: 50, record.DBWaitTime: 1_000_000,
		}
	}
	taking := func(d time.Duration) record.Histogram { return record.HistogramOf(map[time.Duration]int64{d: 10}) }
	run.Wire.Cache = &record.CacheProfile{
		Latency: taking(500 * time.Microsecond), SampledShare: 1,
		Patterns: []record.KeyPattern{{
			Pattern: pattern, Use: record.UseCache, Hits: 1000, Misses: 200, Writes: 200,
			TTL:     record.Spread{Count: 200, P10: 3_240_000, P50: 3_600_000, P90: 3_960_000},
			Size:    record.Spread{Count: 200, P10: 512, P50: 512, P90: 512},
			Rebuild: taking(30 * time.Millisecond), WorstHerd: 41, MostFills: 17,
		}, {Pattern: "session:*", Use: record.UseSession, Hits: 400, Writes: 3, NoTTL: 3}},
		HotKeys: []record.HotKey{
			{Pattern: pattern, Key: "product:7", Lookups: 300}, {Pattern: pattern, Lookups: 120, Error: 4},
		},
	}
	run.Wire.Database = &record.DatabaseProfile{
		Protocol: "MySQL", Latency: taking(20 * time.Millisecond), MostAtOnce: 19,
		Statements: []record.Statement{{
			Text: statement, Kind: record.ReadStatement, Count: 200, NotFound: 50, Time: 4 * time.Second,
			Latency: taking(20 * time.Millisecond), MostIdentical: 17,
		}},
	}
	return rec
}

func TestYourCacheGivesWhatTheWireShowed(t *testing.T) {
	summary := text(t, viewOf(observed("product:*", "SELECT name FROM product WHERE id = ?")).markdown)
	cells := strings.Join(strings.Fields(summary), " ")
	for _, row := range []string{
		"| main | 3 | 0.5 | 0.5 ms | 0.5 ms | 20 ms | 20 ms | 19 |",
		"`product:*` | 1,200 | 83.3% | 54 min to 1.1 h | 512 B | 30 ms | 41 | 17 |",
		"`session:*` | 400 | session | none |",
		"`product:7` | 300 | 25% |",
		"`product:*` | 120 to 124 | 10% |",
		"`SELECT name FROM product WHERE id = ?` | 200 | 100% | 20 ms | 20 ms | 25% | 0 | 17 |",
	} {
		if !strings.Contains(cells, row) {
			t.Errorf("no %q in:\n%s", row, summary)
		}
	}
	if unobserved := text(t, viewOf(short()).markdown); strings.Contains(unobserved, "Your cache") {
		t.Error("a run with no wire has the part all the same")
	}
}

func TestResultJSONHoldsTheWiresProfiles(t *testing.T) {
	var result struct {
		Variants []struct {
			Summary numbers
			Cache   struct {
				PerRequest float64 `json:"lookups_per_request"`
				Patterns   []struct{ Rebuild numbers }
			}
			Database struct{ Statements []struct{ Latency numbers } }
		}
	}
	must(t, json.Unmarshal([]byte(text(t, viewOf(observed("p:*", "SELECT ?")).json)), &result))
	run := result.Variants[0]
	for name, c := range map[string]struct{ got, want float64 }{
		"lookups a request": {run.Cache.PerRequest, 3},
		"rebuild":           {*run.Cache.Patterns[0].Rebuild["p50_ms"], 30},
		"statement":         {*run.Database.Statements[0].Latency["p99_ms"], 20},
		"Redis":             {*run.Summary["redis_latency_ms"], 0.5},
		"database":          {*run.Summary["db_latency_ms"], 20},
	} {
		if c.got < c.want*0.999 || c.got > c.want*1.002 {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

func TestWhatARequestCostsIsTakenFromTheCalmOrIsUnknown(t *testing.T) {
	for name, c := range map[string]struct {
		faultAt time.Duration
		known   bool
	}{"calm first": {2 * time.Second, true}, "never calm": {0, false}} {
		rec := observed("p:*", "SELECT ?")
		run := &rec.Runs[0]
		run.Faults = []record.Fault{{Kind: "db_latency", Planned: c.faultAt, At: c.faultAt, Until: rec.Duration}}
		for _, in := range run.Between(c.faultAt, rec.Duration) { // the service gets to a tenth of its requests
			in.Streams[0].Counts[record.Completed], in.Counts[record.RedisHits], in.Counts[record.RedisMisses] = 10, 25, 5
		}
		lookups, known := viewOf(rec).runs[0].lookupsPerRequest()
		if known != c.known || known && lookups != 3 {
			t.Errorf("%s: %v lookups, known is %v", name, lookups, known)
		}
	}
}

func TestAShortTableKeepsThePatternsThatMiss(t *testing.T) {
	all := []record.KeyPattern{
		{Pattern: "busy", Use: record.UseCache, Hits: 900},
		{Pattern: "quiet", Use: record.UseCache, Hits: 800},
		{Pattern: "lock", Use: record.UseLock, Misses: 700},
		{Pattern: "missing", Use: record.UseCache, Misses: 9},
		{Pattern: "stampeded", Use: record.UseCache, Misses: 3, MostFills: 3},
	}
	var names []string
	for _, p := range notablePatterns(all, 3) {
		names = append(names, p.Pattern)
	}
	if got := strings.Join(names, " "); got != "busy missing stampeded" {
		t.Errorf("kept %s", got)
	}
}
