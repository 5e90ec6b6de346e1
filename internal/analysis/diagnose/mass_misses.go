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
	for _, s := range t.surges(otherKeys, wanted, standsOut, (*bucket).redisDown) {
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
	reloadedKeys := t.source.reloadedKeys(onset)
	explains := func(cause signal) bool { return onset.sum(cause) >= max(reloadedKeys/4, minEvents) }
	usualExpiries, usualKnown := t.expiriesAround(onset)

	misses, spread := t.source.otherKeysEvidence(s)
	undetermined := func(why string) Episode {
		e := t.episode(Undetermined, s, misses, why)
		e.Suspects = []Kind{Avalanche, ColdCache}
		return e
	}

	fewKeys := t.source.fewKeys(onset)
	// As a stampede ends, its queries are still in the sample, and pass for those of other keys.
	endOfStampede := s.sum(seconds) < episodeGap.Seconds() && overlaps(known, Breakdown, s.from()-episodeGap, s.until())
	// After an avalanche, keys that are seldom asked for go on missing for a long time.
	newHarm := s.sum(lostOrSlow) >= s.sum(offered)/100 && !overlaps(earlierSurges, Avalanche, 0, s.from())
	manyMissed := onset.ratio(otherKeys, wanted) >= 0.25 || onset.sum(gone) >= max(onset.sum(otherKeys)/4, minEvents)
	switch {
	case fewKeys:
		e := t.episode(Breakdown, s, misses, fmt.Sprintf("They were for fewer than %d keys.", minEvents))
		return e, s.isSignificant(rebuilds) && !overlaps(known, Breakdown, s.from(), s.until())
	case len(onset.filter(t.source.knowsExpiries)) == 0, !usualKnown && explains(expiries):
		return undetermined("Without redis_expired, keys that expired look like keys that were never cached."), true
	case explains(expiries) && onset.rate(expiries) >= riseFactor*usualExpiries:
		spike := fmt.Sprintf("Redis expired %s keys as it began (%s), against %s/s otherwise.",
			format.Number(onset.sum(expiries)), onset.perSecond(expiries), format.Number(usualExpiries))
		return t.episode(Avalanche, s, spike, misses, spread), true
	case slices.ContainsFunc(t.source.steadyCauses(), explains):
		return Episode{}, false
	case endOfStampede, !manyMissed && (!newHarm || t.isUsualShare(s) || t.missesHeldSteady(onset)):
		return Episode{}, false
	case !t.source.knowsKeys(t.leadUp(s)), !t.leadUp(s).all(t.source.knowsExpiries):
		return undetermined("Readings are missing where it began, so keys may have expired unseen."), true
	}
	expired := "No key"
	if n := onset.sum(expiries); n != 0 {
		expired = "Only " + format.Number(n) + " keys"
	}
	e := t.episode(ColdCache, s, misses, expired+" expired as it began, so this is no avalanche.")
	e.Evidence = append(e.Evidence, t.whyCold(s, known)...)
	return e, true
}

// isUsualShare reports whether a surge is only the share of the traffic that is never cached: the run began with
// about as many misses, unharmed, and seldom had fewer. Its harm then has another cause, such as a slower database.
func (t timeline) isUsualShare(s series) bool {
	first := t.between(t.from(), t.from()+time.Second)
	if slices.ContainsFunc(first, (*bucket).harmed) {
		return false
	}
	// The usual level counts the misses that are in doubt too, since a small sample leaves most of them so.
	// Among many absent keys, or just before them, they cannot be measured at all.
	measurable := t.filter(func(b *bucket) bool {
		return t.between(b.From, b.Until()+time.Second).ratio(absent, handled) <= largeShare
	})
	usual := min(first.ratio(existing, wanted), measurable.quantile(0.25, measurable.bySecond(existing, wanted)))
	peak := s.quantile(0.95, func(b *bucket) (float64, bool) {
		second := t.between(b.From, b.From+time.Second)
		return lessChance(second.sum(otherKeys)) / second.sum(wanted), second.sum(wanted) > 0
	})
	return peak < 2*usual
}

// missesHeldSteady reports whether a small surge began with no real rise in the share of misses of all kinds.
// The cache then spared the database as well as before, so it was not cold, and the harm has another cause. Keys
// that are seldom asked for always miss, and they stand out as soon as other misses, such as dead links, stop.
func (t timeline) missesHeldSteady(onset series) bool {
	earlier := t.between(onset.from()-30*time.Second, onset.from())
	usual := earlier.calmest(earlier.bySecond(missed, wanted))
	return onset.ratio(otherKeys, wanted) < largeShare && onset.ratio(missed, wanted) < 2*usual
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
	around := t.between(onset.from()-30*time.Second, onset.from()).filter(t.source.knowsExpiries)
	if len(around) == 0 {
		around = t.between(onset.until(), onset.until()+30*time.Second).filter(t.source.knowsExpiries)
	}
	return around.quantile(0.5, around.bySecond(expiries, seconds)), len(around) > 0
}

// clientBuffers is how many bytes Redis may free with no key removed, as its clients go idle or leave.
const clientBuffers = 2 << 20

// whyCold gives what evidence there is of why the cache was cold.
func (t timeline) whyCold(s series, known []Episode) (evidence []string) {
	onset, earlier := t.onset(s), t.between(0, s.from())
	if len(earlier) == 0 {
		return []string{"It was cold from the start of the run."}
	}
	if earlier.measured(record.RedisHits) && earlier.sum(count(record.RedisHits)) == 0 {
		return []string{"Redis had served no hit before in this run."}
	}
	if overlaps(known, Outage, onset.from()-episodeGap, onset.from()+time.Nanosecond) {
		evidence = []string{"It follows an outage."}
	}
	memory := func(b *bucket) (float64, bool) { return b.Value(record.RedisMemory) }
	was := t.between(onset.from()-time.Minute, onset.from()).quantile(0.9, memory)
	is := onset.quantile(0, memory)
	if is > 0 && is < was*0.8 && was-is > clientBuffers {
		return append(evidence, fmt.Sprintf("Redis's memory fell from %s to %s, as when it is emptied.",
			format.Bytes(was), format.Bytes(is)))
	}
	if n := onset.sum(gone); n >= minEvents {
		return append(evidence, "A key that had been cached was gone "+plural(n, "time")+", as after a flush.")
	}
	return append(evidence, "The keys were lost or removed, or had not been asked for lately.")
}

// overlaps reports whether an episode of a kind overlaps [from, until).
func overlaps(episodes []Episode, kind Kind, from, until time.Duration) bool {
	return slices.ContainsFunc(episodes, func(e Episode) bool {
		return e.Kind == kind && e.From < until && from < e.Until
	})
}
