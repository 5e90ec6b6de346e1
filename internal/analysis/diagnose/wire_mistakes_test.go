package diagnose

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A catalog makes a few lookups, and one uncached query for a list that is often empty.
var catalog = wireState{rate: 70, hits: 4, queries: 1, noRow: 0.5, redisWait: 2e5, dbWait: 1e6}

func TestKeysThatReachTheirTTLAreNoColdCache(t *testing.T) {
	// Redis expires keys at one rate throughout, but at first few of them are asked for again.
	expiring := wireChange{0, 16, func(s *wireState) { s.expiredInRedis = 0.8 }}
	churn := wireChange{3, 16, func(s *wireState) { s.expired = 0.8 }}
	flush := wireChange{3, 6, func(s *wireState) { s.lost = 1.5 }}
	check(t, simulateWire(catalog, 1, expiring, churn))
	check(t, simulateWire(catalog, 1, expiring, churn, flush), want{ColdCache, 3, 16, "as after a flush"})
}

func TestEmptyListsAreNoAbsentKeys(t *testing.T) {
	// 40% of the requests end at a marker, after one lookup.
	stoppedByMarkers := wireChange{6, 16, func(s *wireState) {
		s.filtered, s.hits, s.queries, s.noRow = 0.4, 2.8, 0.6, 0.3
	}}
	busy := catalog
	busy.rate = 3000
	for seed := range uint64(5) {
		check(t, simulateWire(catalog, seed, stoppedByMarkers))
		check(t, simulateWire(busy, seed, stoppedByMarkers))
	}
}

func TestAbsentKeysRepeatThoughTheirQueriesLookNew(t *testing.T) {
	intervals := simulateWire(catalog, 1, during(func(s *wireState) { s.repeatedAbsent = 0.4 })...)
	for _, in := range intervals[6:10] {
		in.Counts[record.DBDistinct] += 25
	}
	check(t, intervals, want{Penetration, 6, 10, "The keys repeat"})
}

func TestADatabaseThatRecoversUnderAScraperWasNotFloodedByIt(t *testing.T) {
	scraper := wireChange{6, 16, func(s *wireState) { s.absent = 0.5 }}
	slower := wireChange{6, 10, func(s *wireState) { s.dbWait = 40 * time.Millisecond }}
	check(t, simulateWire(shop, 1, scraper, slower), want{Penetration, 6, 16, ""}, want{SlowDatabase, 6, 10, ""})
	slower.until = 16
	check(t, simulateWire(shop, 1, scraper, slower), want{Penetration, 6, 16, "A query took 40 ms"})
}

func TestHarmFromEvictionIsPutDownToMisses(t *testing.T) {
	intervals := simulateWire(catalog, 1, during(func(s *wireState) { s.lost, s.evicted, s.timingOut = 2, 2, true })...)
	check(t, intervals, want{Other, 6, 10, "missed for keys that had been cached. 6"})
	for _, in := range intervals[6:10] {
		in.Counts[record.Fills] = 0
	}
	check(t, intervals, want{Other, 6, 10, "refuses writes"})
}

func TestFreedClientBuffersAreNoSignOfAFlush(t *testing.T) {
	for before, says := range map[float64]bool{1.7e6: false, 50e6: true} {
		intervals := simulateWire(catalog, 1, during(func(s *wireState) { s.lost = 2 })...)
		for second, in := range intervals {
			in.Gauges[record.RedisMemory] = 1.2e6
			if second < 6 {
				in.Gauges[record.RedisMemory] = before
			}
		}
		evidence := strings.Join(check(t, intervals, want{ColdCache, 6, 10, ""})[0].Evidence, " ")
		if strings.Contains(evidence, "emptied") != says {
			t.Errorf("from %v bytes: %s", before, evidence)
		}
	}
}
