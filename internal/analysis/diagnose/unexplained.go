package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// unexplained reports the harm that no episode accounts for and, where signals
// are missing, changes in the cache that might have been episodes.
func (t timeline) unexplained(known []Episode) (episodes []Episode) {
	explained := t.explainedBy(known)
	usual := t.baseline()
	isUnexplained := func(b *bucket) bool { return !explained[b] }
	needsExplaining := func(b *bucket) bool {
		alone := series{b}
		if explained[b] {
			// A database that fails is a cause of its own, even within another episode.
			return b.harmed() && alone.databaseFails()
		}
		return b.harmed() || t.changedUnseen(alone, usual)
	}
	for _, s := range t.groupBy(needsExplaining, nil) {
		// A hiccup of the database within another episode is not one of its own.
		if !slices.ContainsFunc(s, isUnexplained) && s.sum(seconds) < episodeGap.Seconds() {
			continue
		}
		harm := s.sum(lost) >= max(s.rate(offered)/100, minEvents) || s.sum(slow) >= max(s.rate(offered)/2, minEvents)
		lacking := t.lacking(s)
		// Expiry only tells one cause of misses from another, so a reading of it may be missed.
		if len(s.whereMeasured(record.RedisExpired)) > 0 {
			lacking = slices.DeleteFunc(lacking, func(m record.Metric) bool { return m == record.RedisExpired })
		}
		if len(lacking) > 0 && (harm || t.changedUnseen(s, usual)) {
			episodes = append(episodes, t.undetermined(s, usual, lacking))
		} else if harm {
			episodes = append(episodes, t.otherHarm(s, usual))
		}
	}
	return episodes
}

// explainedBy marks the buckets that an episode accounts for. A request feels what
// happens while it waits, and a queue takes time to drain.
func (t timeline) explainedBy(episodes []Episode) map[*bucket]bool {
	explained := map[*bucket]bool{}
	for _, e := range episodes {
		for _, b := range t.between(e.From-time.Minute, e.Until) {
			explained[b] = explained[b] || b.Until()+b.longestWait >= e.From
		}
		for _, b := range t.between(e.Until, t.until()) {
			if !b.harmed() || b.From >= e.Until+max(episodeGap, 2*b.longestWait) {
				break
			}
			explained[b] = true
		}
	}
	return explained
}

// A baseline is the run at its calmest.
type baseline struct {
	load          float64 // requests a second
	queryTime     float64 // seconds that a query takes
	missShare     float64
	notFoundShare float64
	lookupShare   float64 // Redis lookups for each request, at their most
}

func (t timeline) baseline() baseline {
	calm := t.filter(func(b *bucket) bool { return !b.congested })
	looked := t.whereMeasured(record.RedisHits, record.RedisMisses)
	missShare := looked.calmest(looked.bySecond(missed, lookups))
	if len(looked) == 0 { // the database's reads stand in for the misses
		asked := t.whereMeasured(record.DBDemand)
		missShare = asked.calmest(asked.bySecond(missed, handled))
	}
	return baseline{
		load:          t.calmest(func(b *bucket) (float64, bool) { return b.offered / seconds(b), b.offered > 0 }),
		queryTime:     calm.quantile(0.5, per(dbServer.waited, dbServer.replies)),
		missShare:     missShare,
		notFoundShare: t.calmest(t.bySecond(notFound, offered)),
		lookupShare:   looked.quantile(0.8, per(lookups, func(b *bucket) float64 { return max(b.offered, b.handled) })),
	}
}

func (usual baseline) databaseSlow(s series) bool {
	wait := dbServer.meanWait(s)
	return usual.queryTime > 0 && wait >= max(riseFactor*usual.queryTime, usual.queryTime+minDelay.Seconds())
}

var dbRefusing = count(record.DBDownTime)

func (s series) databaseFails() bool {
	counted := s.whereMeasured(record.DBErrors)
	return s.sum(dbRefusing) > 0 || counted.ratio(count(record.DBErrors), dbAsked) >= largeShare
}

func (usual baseline) missesRose(s series) bool {
	misses := s.sum(missed)
	return misses >= minEvents && lessChance(misses) > max(largeShare, riseFactor*usual.missShare)*s.sum(handled)
}

// redisQuiet reports whether Redis saw under a tenth of the lookups that the requests should have made.
func (usual baseline) redisQuiet(s series) bool {
	expected := usual.lookupShare * s.sum(offered)
	return s.measured(record.RedisHits, record.RedisMisses) && expected >= 2*minEvents && s.sum(lookups) < expected/10
}

// changedUnseen reports a change in the cache that only a signal which is missing could name.
func (t timeline) changedUnseen(s series, usual baseline) bool {
	if !t.source.knowsKeys(s) && usual.missesRose(s) && s.isSignificant(missed) {
		return true
	}
	return !s.measured(record.RedisErrors) && !s.measured(record.RedisDownTime) && usual.redisQuiet(s)
}

// otherHarm describes harm that is none of a cache's failures, and blames the database if its signals allow.
func (t timeline) otherHarm(s series, usual baseline) Episode {
	var cause string
	var mitigations []string
	asked, ran := s.sum(count(record.DBWanted)), s.sum(dbQueries)
	switch {
	case s.sum(dbRefusing) > 0:
		cause = "The database refused connections for " + format.Seconds(s.sum(dbRefusing)/1e6) + "."
		mitigations = []string{"breaker", "fallback"}
	case s.databaseFails():
		cause = "The database failed " + s.percent(count(record.DBErrors), dbAsked) + " of its queries."
		mitigations = []string{"breaker", "fallback"}
	case usual.databaseSlow(s):
		cause, mitigations = slowDatabaseEvidence(s, usual.queryTime), remedies[SlowDatabase]
	case asked >= minEvents && (ran < 0.9*asked || t.poolFull(s, usual)):
		cause = "The database did not keep up with the " + s.percent(missed, handled) + " of requests that missed."
		mitigations = []string{"db_limit", "db_concurrency", "fallback"}
	case t.source == (wire{}) && s.ratio(knownMisses, lookups) > max(largeShare, riseFactor*usual.missShare):
		cause = s.knownMissesEvidence()
	case !s.measured(record.DBBusyTime, record.DBErrors) && !s.measured(record.DBWaitTime):
		cause = "Misses do not explain it. " +
			"Without a database proxy, or db_busy_us and db_errors, a slow or failing database cannot be ruled out."
	case s.sum(redisServer.replies) > 0:
		cause = "Misses do not explain it, and a reply from Redis took " + format.Seconds(redisServer.meanWait(s)) +
			". A small pool, another dependency and a service that is stopped or short of CPU all look like this."
	default:
		cause = "Neither misses nor the database explain it. A slow Redis, a small pool and " +
			"a service that is stopped or short of CPU all look like this; these signals do not say which."
		if s.sum(lookups) < 0.8*usual.lookupShare*s.sum(offered) {
			cause += fmt.Sprintf(" Redis answered %s lookups for %s requests.",
				format.Number(s.sum(lookups)), format.Number(s.sum(offered)))
		}
	}
	evidence := slices.Concat([]string{cause}, usual.loadEvidence(s), s.machineEvidence(),
		s.redisEvidence(), s.databaseEvidence())
	e := t.episode(Other, s, evidence...)
	e.remedies = mitigations
	return e
}

// knownMissesEvidence words a rise in misses that is none of the named causes, as from eviction or refused writes.
func (s series) knownMissesEvidence() string {
	text := s.percent(knownMisses, lookups) + " of lookups missed for keys that had been cached."
	// The herd on one key may only be waiting for its rebuild.
	if others := s.sum(knownMisses) - s.sum(hottestMisses); others >= minEvents && s.sum(count(record.Fills)) == 0 {
		text += " None was filled again, as when Redis refuses writes."
	}
	return text
}

// poolFull reports whether the database's connections stayed as busy as they ever
// got, and busier than usual, with queries no longer than usual. Workers that wait
// for one ask for no more than it runs, so demand alone does not show it.
func (t timeline) poolFull(s series, usual baseline) bool {
	if !s.measured(record.DBBusyTime) {
		return false
	}
	seen := t.whereMeasured(record.DBBusyTime)
	busy := seen.bySecond(count(record.DBBusyTime), seconds)
	level := s.quantile(0.25, busy)
	return level >= 0.9*seen.quantile(0.9, busy) && level > 1.2*seen.calmest(busy) &&
		dbServer.meanWait(s) < 1.25*usual.queryTime
}

// loadEvidence gives a sentence on the load, if it was well over the usual.
func (usual baseline) loadEvidence(s series) []string {
	if s.rate(offered) < 1.5*usual.load {
		return nil
	}
	return []string{"Load was " + s.perSecond(offered) + ", against " + format.Number(usual.load) + "/s at its calmest."}
}

// machineEvidence gives a sentence on the machine, if it was starved for most of the series.
func (s series) machineEvidence() []string {
	if 2*len(s.filter((*bucket).starved)) <= len(s) {
		return nil
	}
	return []string{"The machine that ran the drill had no core to spare."}
}

// redisEvidence gives a sentence on each thing that was measured of Redis.
func (s series) redisEvidence() (evidence []string) {
	if s.measured(record.RedisHits, record.RedisMisses) && s.sum(lookups) > 0 {
		evidence = append(evidence, s.percent(count(record.RedisHits), lookups)+" of Redis lookups hit.")
	}
	evidence = append(evidence, s.keysRemoved(record.RedisExpired, "expired")...)
	return append(evidence, s.keysRemoved(record.RedisEvicted, "evicted")...)
}

// keysRemoved gives a sentence on the keys that Redis removed in one way, if there were any.
func (s series) keysRemoved(m record.Metric, verb string) []string {
	if !s.measured(m) {
		verb += " at least"
	}
	if n := s.sum(count(m)); n > 0 {
		return []string{"Redis " + verb + " " + plural(n, "key") + "."}
	}
	return nil
}

func plural(n float64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return format.Number(n) + " " + noun + "s"
}
