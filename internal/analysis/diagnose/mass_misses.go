package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// massMisses finds surges of misses for many keys that exist. known holds the episodes found so far.
func (t timeline) massMisses(known []Episode) (episodes []Episode) {
	standsOut := func(b *bucket) bool { return b.otherKeys >= b.missed/2 }
	for _, s := range t.surges(otherKeys, standsOut, (*bucket).redisDown) {
		if e, ok := t.explainMassMisses(s, known, episodes); ok {
			episodes = append(episodes, e)
		}
	}
	return episodes
}

// explainMassMisses names the cause of one surge from its first second, since later a key
// misses only because it could not be reloaded. It reports false for the tail of another
// episode, and for misses with a steady cause, such as writes or a short TTL.
func (t timeline) explainMassMisses(s series, known, earlierSurges []Episode) (Episode, bool) {
	onset := t.onset(s)
	distinct, notFound := onset.sum(dbDistinct), onset.sum(dbNotFound)
	reloadedKeys := min(distinct, onset.sum(dbQueries)-notFound)
	explains := func(cause signal) bool { return onset.sum(cause) >= max(reloadedKeys/4, minEvents) }
	usualExpiries, usualKnown := t.expiriesAround(onset)

	misses := fmt.Sprintf("%s of requests (%s) missed for keys that exist.",
		s.percent(existing, handled), s.perSecond(existing))
	undetermined := func(why string) Episode {
		e := t.episode(Undetermined, s, misses, why)
		e.Suspects = []Kind{Avalanche, ColdCache}
		return e
	}

	fewKeys := distinct-notFound < minEvents && onset.sum(existing) > riseFactor*distinct
	// As a stampede ends, its queries are still in the sample, and pass for those of other keys.
	endOfStampede := s.sum(seconds) < episodeGap.Seconds() && overlaps(known, Breakdown, s.from()-episodeGap, s.until())
	// After an avalanche, keys that are seldom asked for go on missing for a long time.
	newHarm := s.sum(lostOrSlow) >= s.sum(offered)/100 && !overlaps(earlierSurges, Avalanche, 0, s.from())
	manyMissed := onset.ratio(otherKeys, handled) >= 0.25
	switch {
	case fewKeys:
		e := t.episode(Breakdown, s, misses, fmt.Sprintf("They were for fewer than %d keys.", minEvents))
		return e, !overlaps(known, Breakdown, s.from(), s.until())
	case len(onset.whereMeasured(record.RedisExpired)) == 0, !usualKnown && explains(redisExpired):
		return undetermined("Without redis_expired, keys that expired look like keys that were never cached."), true
	case explains(redisExpired) && onset.rate(redisExpired) >= riseFactor*usualExpiries:
		spike := fmt.Sprintf("Redis expired %s keys as it began (%s), against %s/s otherwise.",
			format.Number(onset.sum(redisExpired)), onset.perSecond(redisExpired), format.Number(usualExpiries))
		spread := "The hottest key drew " + s.percent(dbHottest, dbDemand) + " of the queries."
		return t.episode(Avalanche, s, spike, misses, spread), true
	case explains(redisExpired), explains(count(record.RedisEvicted)), explains(count(record.DBWrites)):
		return Episode{}, false
	case endOfStampede, !manyMissed && (!newHarm || t.isUsualShare(s)):
		return Episode{}, false
	case !t.leadUp(s).measured(record.RedisExpired, record.DBDemand, record.DBNotFound, record.DBDistinct):
		return undetermined("Readings are missing where it began, so keys may have expired unseen."), true
	}
	expiries := "No key"
	if n := onset.sum(redisExpired); n != 0 {
		expiries = "Only " + format.Number(n) + " keys"
	}
	e := t.episode(ColdCache, s, misses, expiries+" expired as it began, so this is no avalanche.")
	e.Evidence = append(e.Evidence, t.whyCold(onset, known)...)
	return e, true
}

// isUsualShare reports whether a surge is only the share of the traffic that is never cached: the run began with
// about as many misses, unharmed, and seldom had fewer. Its harm then has another cause, such as a slower database.
func (t timeline) isUsualShare(s series) bool {
	first := t.between(t.from(), t.from()+time.Second)
	if slices.ContainsFunc(first, (*bucket).harmed) {
		return false
	}
	share := t.bySecond(otherKeys, handled)
	usual := min(first.ratio(otherKeys, handled), t.quantile(0.25, share))
	return s.quantile(0.95, share) < 2*usual
}

// onset is the first second of a series, with the bucket before it.
func (t timeline) onset(s series) series {
	return t.between(s.from()-time.Nanosecond, s.from()+time.Second)
}

// leadUp is the onset of a series with the time just before. If a signal is missing
// there, the series may be the rest of something that began unseen.
func (t timeline) leadUp(s series) series {
	return t.between(s.from()-episodeGap, t.onset(s).until())
}

// expiriesAround is the median rate of expiry in the half minute before or, if nothing was
// measured then, after. It reports false if neither was measured.
func (t timeline) expiriesAround(onset series) (float64, bool) {
	around := t.between(onset.from()-30*time.Second, onset.from()).whereMeasured(record.RedisExpired)
	if len(around) == 0 {
		around = t.between(onset.until(), onset.until()+30*time.Second).whereMeasured(record.RedisExpired)
	}
	return around.quantile(0.5, around.bySecond(redisExpired, seconds)), len(around) > 0
}

// whyCold gives what evidence there is of why the cache was cold.
func (t timeline) whyCold(onset series, known []Episode) (evidence []string) {
	earlier := t.between(0, onset.from())
	if earlier.measured(record.RedisHits) && earlier.sum(count(record.RedisHits)) == 0 {
		return []string{"Redis had served no hit before in this run."}
	}
	if overlaps(known, Outage, onset.from()-episodeGap, onset.from()+time.Nanosecond) {
		evidence = []string{"It follows an outage."}
	}
	memory := func(b *bucket) (float64, bool) { return b.Value(record.RedisMemory) }
	was := t.between(onset.from()-time.Minute, onset.from()).quantile(0.9, memory)
	is := onset.quantile(0, memory)
	if is > 0 && is < was*0.8 {
		return append(evidence, fmt.Sprintf("Redis's memory fell from %s to %s: it was emptied.",
			format.Bytes(was), format.Bytes(is)))
	}
	return append(evidence, "The keys were lost or removed, or had not been asked for lately.")
}

// overlaps reports whether an episode of a kind overlaps [from, until).
func overlaps(episodes []Episode, kind Kind, from, until time.Duration) bool {
	return slices.ContainsFunc(episodes, func(e Episode) bool {
		return e.Kind == kind && e.From < until && from < e.Until
	})
}
