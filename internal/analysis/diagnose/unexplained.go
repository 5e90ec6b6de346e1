package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// remainder reports the harm that no episode accounts for and, where signals
// are missing, changes in the cache that might have been episodes.
func (t timeline) remainder(known []Episode) (episodes []Episode) {
	explained := t.explainedBy(known)
	usual := t.baseline()
	for _, s := range t.where(func(s *step) bool {
		one := stretch{s}
		return s.harmed() && (!explained[s] || usual.databaseFails(one) || usual.databaseSlow(one)) || !explained[s] && usual.unreadable(one)
	}, nil) {
		harm := s.sum(lost) >= max(s.rate(offered)/100, fewest) || s.sum(slow) >= max(s.rate(offered)/2, fewest)
		// A hiccup of the database within another episode is not one of its own.
		if !slices.ContainsFunc(s, func(s *step) bool { return !explained[s] }) && s.sum(seconds) < pause.Seconds() {
			continue
		}
		lacking := s.lacking()
		// Expiry only tells one cause of misses from another, so a reading of it may be missed.
		if len(s.having(record.RedisExpired)) > 0 {
			lacking = slices.DeleteFunc(lacking, func(m record.Metric) bool { return m == record.RedisExpired })
		}
		if len(lacking) > 0 && (harm || usual.unreadable(s)) {
			episodes = append(episodes, t.undetermined(s, usual, lacking))
		} else if harm {
			episodes = append(episodes, t.other(s, usual))
		}
	}
	return episodes
}

// explainedBy marks the steps that an episode accounts for. A request feels what
// happens while it waits, and a queue takes time to drain.
func (t timeline) explainedBy(episodes []Episode) map[*step]bool {
	explained := map[*step]bool{}
	for _, e := range episodes {
		for _, s := range t.between(e.From-time.Minute, e.Until) {
			explained[s] = explained[s] || s.until()+s.wait >= e.From
		}
		for _, s := range t.between(e.Until, t.until()) {
			if !s.harmed() || s.From >= e.Until+max(pause, 2*s.wait) {
				break
			}
			explained[s] = true
		}
	}
	return explained
}

// A baseline is the run at its calmest.
type baseline struct {
	load, queryMicros, missShare, notFoundShare float64
	lookupShare                                 float64 // Redis lookups for each request, at their most
}

func (t timeline) baseline() baseline {
	calm := t.only(func(s stretch) bool { return !s[0].strained })
	calm = calm.having(record.DBBusyTime, record.DBQueries)
	looked := t.having(record.RedisHits, record.RedisMisses)
	missShare := looked.usual(looked.bySecond(missed, lookups))
	if len(looked) == 0 { // the database's reads stand in for the misses
		asked := t.having(record.DBDemand)
		missShare = asked.usual(asked.bySecond(missed, handled))
	}
	return baseline{
		load:          t.usual(func(s *step) (float64, bool) { return s.offered / seconds(s), s.offered > 0 }),
		queryMicros:   calm.quantile(0.5, per(count(record.DBBusyTime), count(record.DBQueries, record.DBWrites))),
		missShare:     missShare,
		notFoundShare: t.usual(t.bySecond(count(record.NotFound), offered)),
		lookupShare:   looked.quantile(0.8, per(lookups, func(s *step) float64 { return max(s.offered, s.handled) })),
	}
}

func (s stretch) queryMicros() float64 {
	timed := s.having(record.DBBusyTime, record.DBQueries)
	return timed.ratio(count(record.DBBusyTime), count(record.DBQueries, record.DBWrites))
}

func (b baseline) databaseSlow(s stretch) bool {
	return b.queryMicros > 0 && s.queryMicros() >= rise*b.queryMicros
}

func (baseline) databaseFails(s stretch) bool {
	return s.having(record.DBErrors, record.DBDemand).ratio(count(record.DBErrors), count(record.DBDemand)) >= large
}

func (b baseline) missesRose(s stretch) bool {
	return s.sum(missed) >= fewest && surely(s.sum(missed)) > max(large, rise*b.missShare)*s.sum(handled)
}

func (b baseline) redisQuiet(s stretch) bool {
	expected := b.lookupShare * s.sum(offered)
	return s.measured(record.RedisHits, record.RedisMisses) && expected >= 2*fewest && s.sum(lookups) < expected/10
}

// unreadable reports a change that it takes missing signals to name.
func (b baseline) unreadable(s stretch) bool {
	return !s.measured(record.DBNotFound, record.DBHottest, record.DBDistinct, record.DBDemand) &&
		b.missesRose(s) && s.matters(missed) ||
		!s.measured(record.RedisErrors) && b.redisQuiet(s)
}

func (t timeline) other(s stretch, usual baseline) Episode {
	var cause string
	var fits []string
	asked, ran := s.sum(count(record.DBWanted)), s.sum(count(record.DBQueries))
	switch {
	case usual.databaseFails(s):
		cause = "The database failed " + s.percent(count(record.DBErrors), count(record.DBDemand)) + " of its queries."
		fits = []string{"breaker", "fallback"}
	case usual.databaseSlow(s):
		cause = fmt.Sprintf("The database was slow: a query took %s, against %s otherwise.", format.Seconds(s.queryMicros()/1e6), format.Seconds(usual.queryMicros/1e6))
		fits = []string{"breaker", "db_limit", "fallback"}
	case asked >= fewest && (ran < 0.9*asked || t.poolFull(s, usual)):
		cause = fmt.Sprintf("The database did not keep up with the %s of requests that missed.", s.percent(missed, handled))
		fits = []string{"db_limit", "fallback"}
	case !s.measured(record.DBBusyTime, record.DBErrors):
		cause = "Misses do not explain it. " +
			"Without db_busy_us and db_errors, a slow or failing database cannot be ruled out."
	default:
		cause = "Neither misses nor the database explain it. A slow Redis, a small pool and a service that is stopped or short of CPU " +
			"all look like this; these signals do not say which."
		if s.sum(lookups) < 0.8*usual.lookupShare*s.sum(offered) {
			cause += fmt.Sprintf(" Redis answered %s lookups for %s requests.", format.Number(s.sum(lookups)), format.Number(s.sum(offered)))
		}
	}
	evidence := slices.Concat([]string{cause}, usual.loadRose(s), s.cache(), s.databaseLoad())
	return t.episode(Other, s, fits, evidence...)
}

// poolFull reports whether the database's connections stayed as busy as they ever
// got, and busier than usual, with queries no longer than usual. Workers that wait
// for one ask for no more than it runs, so demand alone does not show it.
func (t timeline) poolFull(s stretch, usual baseline) bool {
	if !s.measured(record.DBBusyTime) {
		return false
	}
	seen := t.having(record.DBBusyTime)
	busy := seen.bySecond(count(record.DBBusyTime), seconds)
	level := s.quantile(0.25, busy)
	return level >= 0.9*seen.quantile(0.9, busy) && level > 1.2*seen.usual(busy) &&
		s.queryMicros() < 1.25*usual.queryMicros
}

func (b baseline) loadRose(s stretch) []string {
	if s.rate(offered) < 1.5*b.load {
		return nil
	}
	return []string{fmt.Sprintf("Load was %s, against %s/s at its calmest.", s.perSecond(offered), format.Number(b.load))}
}

// cache says what was measured of Redis, if anything.
func (s stretch) cache() (evidence []string) {
	if s.measured(record.RedisHits, record.RedisMisses) && s.sum(lookups) > 0 {
		evidence = append(evidence, s.percent(count(record.RedisHits), lookups)+" of Redis lookups hit.")
	}
	for _, m := range []struct {
		record.Metric
		verb string
	}{{record.RedisExpired, "expired"}, {record.RedisEvicted, "evicted"}} {
		text := "Redis " + m.verb
		if !s.measured(m.Metric) {
			text += " at least"
		}
		if n := s.sum(count(m.Metric)); n == 1 {
			evidence = append(evidence, text+" 1 key.")
		} else if n > 0 {
			evidence = append(evidence, text+" "+format.Number(n)+" keys.")
		}
	}
	return evidence
}
