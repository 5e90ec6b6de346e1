package diagnose

import (
	"fmt"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

func remedies(kind Kind) []string {
	return map[Kind][]string{
		Penetration: {"bloom", "id_check"},
		Breakdown:   {"singleflight", "mutex", "logical_expiry", "early_refresh"},
		Avalanche:   {"ttl_jitter", "logical_expiry", "db_limit", "local_cache"},
		Outage:      {"breaker", "fallback", "db_limit", "local_cache"},
		ColdCache:   {"warmup", "db_limit", "singleflight"},
	}[kind]
}

func (t timeline) penetrations() (episodes []Episode) {
	const deadLinks = 0.02 // any site has some
	standsOut := func(s *step) bool { return s.absent >= max(s.missed/2, deadLinks*s.handled) }
	for _, s := range t.surges(absent, standsOut, nil) {
		fits, evidence := remedies(Penetration), []string{
			fmt.Sprintf("%s of requests (%s) missed for keys that do not exist.", s.percent(absent, handled), s.perSecond(absent)),
			s.percent(count(record.DBNotFound), count(record.DBQueries)) + " of the queries that ran found nothing.",
		}
		// Keys are watched only among the queries that were not shed.
		distinct := s.ratio(count(record.DBDistinct), count(record.DBDemand))
		switch {
		case !s.measured(record.DBDistinct, record.DBDemand):
			fits = append(fits, "null_cache")
		case distinct < s.ratio(absent, missed)/2:
			fits = append([]string{"null_cache"}, fits...)
			evidence = append(evidence, fmt.Sprintf("The keys repeat: only %s were new within a second.", format.Percent(distinct)))
		default:
			evidence = append(evidence, "Most do not repeat within a second, so caching their absence would do little.")
		}
		episodes = append(episodes, t.episode(Penetration, s, fits, evidence...))
	}
	return episodes
}

func (t timeline) breakdowns() (episodes []Episode) {
	standsOut := func(s *step) bool { return s.herd >= max(s.missed/100, fewest) }
	for _, s := range t.surges(herd, standsOut, (*step).cutOff) {
		evidence := fmt.Sprintf("One key that exists drew %s queries, %s of all that were asked of the database.",
			format.Number(s.sum(count(record.DBHottest))), s.percent(count(record.DBHottest), count(record.DBDemand)))
		episodes = append(episodes, t.episode(Breakdown, s, remedies(Breakdown), evidence))
	}
	return episodes
}

func (t timeline) outages() (episodes []Episode) {
	errors := count(record.RedisErrors)
	for _, s := range t.where((*step).cutOff, nil) {
		// Behind a local cache, a whole outage is few errors beside the requests.
		if !s.matters(errors) && s.sum(errors) < max(s.rate(lookups)/10, fewest) {
			continue
		}
		evidence := []string{fmt.Sprintf("Redis lookups got an error or no answer at %s.", s.perSecond(errors))}
		if s.measured(record.RedisHits, record.RedisMisses) {
			evidence[0] = fmt.Sprintf("%s of Redis lookups (%s) got an error or no answer.",
				s.percent(errors, lookups), s.perSecond(errors))
		}
		if skipped := count(record.RedisSkipped); s.sum(skipped) > 0 {
			evidence = append(evidence, "An open breaker kept "+s.percent(skipped, errors)+" of those from trying.")
		}
		episodes = append(episodes, t.episode(Outage, s, remedies(Outage), append(evidence, s.databaseLoad()...)...))
	}
	return episodes
}

// databaseLoad says what was measured of it, if anything.
func (s stretch) databaseLoad() []string {
	ran := s.perSecond(count(record.DBQueries))
	switch {
	case !s.measured(record.DBQueries) && s.measured(record.DBDemand):
		return []string{"The database was asked for " + s.perSecond(count(record.DBDemand)) + "."}
	case !s.measured(record.DBQueries):
		return nil
	case s.sum(count(record.DBWanted, record.DBQueries)) == 0:
		return []string{"The database ran no read."}
	case !s.measured(record.DBDemand):
		return []string{"The database ran " + ran + "."}
	}
	text := fmt.Sprintf("The database was asked for %s and ran %s", s.perSecond(count(record.DBDemand)), ran)
	if shed := count(record.DBShed); s.sum(shed) > 0 {
		text += "; " + s.perSecond(shed) + " more were shed"
	}
	return []string{text + "."}
}
