package diagnose

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// undetermined narrows an episode as far as a server's own counters allow. They
// show that lookups missed or stopped, but not for which keys, or why.
func (t timeline) undetermined(s series, usual baseline, lacking []record.Metric) Episode {
	var evidence []string
	var suspects []Kind
	redisEvidence := s.redisEvidence()
	quiet := s.filter(func(b *bucket) bool { return usual.redisQuiet(series{b}) })
	if len(quiet) > 0 && slices.Contains(lacking, record.RedisErrors) {
		suspects, redisEvidence = []Kind{Outage}, nil
		evidence = []string{fmt.Sprintf(
			"Redis reported %s for %s requests: it was out of reach, or the service had stopped asking.",
			plural(quiet.sum(lookups), "lookup"), format.Number(quiet.sum(offered)))}
	}
	missing := s.filter(func(b *bucket) bool { return usual.missesRose(series{b}) })
	lacksMissSignals := slices.ContainsFunc(lacking, func(m record.Metric) bool { return m != record.RedisErrors })
	if len(missing) > 0 && lacksMissSignals {
		suspects = append(suspects, t.suspectsForMisses(missing, usual)...)
		what := "Database reads"
		if counted := missing.whereMeasured(record.RedisMisses); len(counted) > 0 {
			what, missing = "Misses", counted
		}
		evidence = append(evidence, fmt.Sprintf("%s rose to %s, and %s of requests were answered as not found.",
			what, missing.perSecond(missed), missing.percent(notFound, offered)))
	}
	if len(evidence) == 0 {
		evidence = []string{"Requests were lost or slow, and what was measured at the time does not say why."}
	}
	evidence = slices.Concat(evidence, usual.loadEvidence(s), redisEvidence, s.databaseEvidence())
	e := t.episode(Undetermined, s, evidence...)
	e.Suspects = suspects
	if len(suspects) == 1 {
		e.remedies = remedies[suspects[0]]
	}
	return e
}

// suspectsForMisses lists the causes that the count of expired keys and the answers leave open.
func (t timeline) suspectsForMisses(s series, usual baseline) (suspects []Kind) {
	// A request for an absent key ends in a 404, unless it is lost.
	more404s := s.sum(notFound) - usual.notFoundShare*s.sum(offered)
	if more404s+s.sum(lost) >= s.sum(missed)/2 {
		suspects = append(suspects, Penetration)
	}
	if more404s >= s.sum(missed)/2 {
		return suspects
	}
	onset := t.onset(s)
	usualExpiries, _ := t.expiriesAround(onset)
	expiriesRose := onset.sum(expiries) >= minEvents && onset.rate(expiries) >= riseFactor*usualExpiries
	if expiriesRose || !t.leadUp(s).measured(record.RedisExpired) {
		suspects = append(suspects, Avalanche)
	}
	// A key that is deleted, not expired, leaves no count, so these two are never ruled out.
	return append(suspects, Breakdown, ColdCache)
}
