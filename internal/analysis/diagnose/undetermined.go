package diagnose

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// undetermined narrows an episode as far as a server's own counters allow. They
// show that lookups missed or stopped, but not for which keys, or why.
func (t timeline) undetermined(s stretch, usual baseline, lacking []record.Metric) Episode {
	var evidence []string
	var suspects []Kind
	cache := s.cache()
	if quiet := s.only(usual.redisQuiet); len(quiet) > 0 && slices.Contains(lacking, record.RedisErrors) {
		suspects, cache = []Kind{Outage}, nil
		seen := format.Number(quiet.sum(lookups)) + " lookups"
		if quiet.sum(lookups) == 1 {
			seen = "1 lookup"
		}
		evidence = []string{fmt.Sprintf("Redis reported %s for %s requests: it was out of reach, "+
			"or the service had stopped asking.", seen, format.Number(quiet.sum(offered)))}
	}
	if missing := s.only(usual.missesRose); len(missing) > 0 && slices.ContainsFunc(lacking, func(m record.Metric) bool { return m != record.RedisErrors }) {
		suspects = append(suspects, t.behindMisses(missing, usual)...)
		what := "Database reads"
		if counted := missing.having(record.RedisMisses); len(counted) > 0 {
			what, missing = "Misses", counted
		}
		evidence = append(evidence, fmt.Sprintf("%s rose to %s, and %s of requests were answered as not found.",
			what, missing.perSecond(missed), missing.percent(count(record.NotFound), offered)))
	}
	evidence = slices.Concat(evidence, usual.loadRose(s), cache, s.databaseLoad())
	if len(evidence) == 0 {
		evidence = []string{"Requests were lost or slow, and what was measured at the time does not say why."}
	}
	e := t.episode(Undetermined, s, nil, evidence...)
	if e.Suspects = suspects; len(suspects) == 1 {
		e.remedies = remedies(suspects[0])
	}
	return e
}

// behindMisses lists the causes that the count of expired keys and the answers leave open.
func (t timeline) behindMisses(s stretch, usual baseline) (suspects []Kind) {
	// A request for an absent key ends in a 404, unless it is lost.
	more404s := s.sum(count(record.NotFound)) - usual.notFoundShare*s.sum(offered)
	if more404s+s.sum(lost) >= s.sum(missed)/2 {
		suspects = append(suspects, Penetration)
	}
	if more404s >= s.sum(missed)/2 {
		return suspects
	}
	onset := t.between(s.from()-1, s.from()+pause)
	expired := count(record.RedisExpired)
	before, _ := t.expiriesAround(onset)
	ruledOut := onset.sum(expired) < fewest || onset.rate(expired) < rise*before
	if !ruledOut || !t.between(s.from()-pause, onset.until()).measured(record.RedisExpired) {
		suspects = append(suspects, Avalanche)
	}
	// A key that is deleted, not expired, leaves no count, so these two are never ruled out.
	return append(suspects, Breakdown, ColdCache)
}

func (s stretch) only(shows func(stretch) bool) stretch {
	return slices.DeleteFunc(slices.Clone(s), func(one *step) bool { return !shows(stretch{one}) })
}
