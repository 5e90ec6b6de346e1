package diagnose

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// remedies are the mitigations that fit each kind, the most direct first.
var remedies = map[Kind][]string{
	Penetration: {"bloom", "id_check"},
	Breakdown:   {"singleflight", "mutex", "logical_expiry", "early_refresh"},
	Avalanche:   {"ttl_jitter", "logical_expiry", "db_limit", "local_cache"},
	Outage:      {"breaker", "fallback", "db_limit", "local_cache"},
	ColdCache:   {"warmup", "db_limit", "singleflight"},
}

// penetrations finds surges of misses for keys that do not exist.
func (t timeline) penetrations() (episodes []Episode) {
	const deadLinks = 0.02 // the share of requests for absent keys that any site has
	standsOut := func(b *bucket) bool { return b.absent >= max(b.missed/2, deadLinks*b.handled) }
	for _, s := range t.surges(absent, standsOut, nil) {
		e := t.episode(Penetration, s,
			fmt.Sprintf("%s of requests (%s) missed for keys that do not exist.",
				s.percent(absent, handled), s.perSecond(absent)),
			s.percent(dbNotFound, dbQueries)+" of the queries that ran found nothing.")
		// Distinct keys are counted only among the queries that were not shed.
		distinct := s.ratio(dbDistinct, dbDemand)
		nullCache := []string{"null_cache"}
		switch {
		case !s.measured(record.DBDistinct, record.DBDemand):
			e.remedies = slices.Concat(e.remedies, nullCache)
		case distinct < s.ratio(absent, missed)/2:
			e.remedies = slices.Concat(nullCache, e.remedies)
			e.Evidence = append(e.Evidence, "The keys repeat: only "+format.Percent(distinct)+" were new within a second.")
		default:
			e.Evidence = append(e.Evidence, "Most do not repeat within a second, so caching their absence would do little.")
		}
		episodes = append(episodes, e)
	}
	return episodes
}

// breakdowns finds surges of misses for one key that exists.
func (t timeline) breakdowns() (episodes []Episode) {
	standsOut := func(b *bucket) bool { return b.hotKey >= max(b.missed/100, minEvents) }
	for _, s := range t.surges(hotKey, standsOut, (*bucket).redisDown) {
		evidence := fmt.Sprintf("One key that exists drew %s queries, %s of all that were asked of the database.",
			format.Number(s.sum(dbHottest)), s.percent(dbHottest, dbDemand))
		episodes = append(episodes, t.episode(Breakdown, s, evidence))
	}
	return episodes
}

// outages finds the times when Redis did not answer lookups.
func (t timeline) outages() (episodes []Episode) {
	for _, s := range t.groupBy((*bucket).redisDown, nil) {
		// Behind a local cache, a whole outage is few errors beside the requests.
		if !s.isSignificant(redisErrors) && s.sum(redisErrors) < max(s.rate(lookups)/10, minEvents) {
			continue
		}
		evidence := []string{fmt.Sprintf("Redis lookups got an error or no answer at %s.", s.perSecond(redisErrors))}
		if s.measured(record.RedisHits, record.RedisMisses) {
			evidence[0] = fmt.Sprintf("%s of Redis lookups (%s) got an error or no answer.",
				s.percent(redisErrors, lookups), s.perSecond(redisErrors))
		}
		if s.sum(redisSkipped) > 0 {
			evidence = append(evidence, "An open breaker kept "+s.percent(redisSkipped, redisErrors)+" of those from trying.")
		}
		episodes = append(episodes, t.episode(Outage, s, append(evidence, s.databaseEvidence()...)...))
	}
	return episodes
}

// databaseEvidence gives a sentence on the database's load, if any of it was measured.
func (s series) databaseEvidence() []string {
	ran := s.perSecond(dbQueries)
	switch {
	case !s.measured(record.DBQueries) && s.measured(record.DBDemand):
		return []string{"The database was asked for " + s.perSecond(dbDemand) + "."}
	case !s.measured(record.DBQueries):
		return nil
	case s.sum(count(record.DBWanted, record.DBQueries)) == 0:
		return []string{"The database ran no read."}
	case !s.measured(record.DBDemand):
		return []string{"The database ran " + ran + "."}
	}
	text := fmt.Sprintf("The database was asked for %s and ran %s", s.perSecond(dbDemand), ran)
	if s.sum(dbShed) > 0 {
		text += "; " + s.perSecond(dbShed) + " more were shed"
	}
	return []string{text + "."}
}
