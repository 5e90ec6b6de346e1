package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// reloads explains why many keys that exist missed together. Misses with a
// steady cause, such as writes or a short TTL, are no episode.
func (t timeline) reloads(known []Episode) (episodes []Episode) {
	expired := count(record.RedisExpired)
	standsOut := func(s *step) bool { return s.crowd >= s.missed/2 }
	for _, s := range t.surges(crowd, standsOut, (*step).cutOff) {
		// The cause shows at the start. Later a key misses because it could not be reloaded.
		onset := t.between(s.from()-time.Nanosecond, s.from()+time.Second)
		keys := min(onset.sum(count(record.DBDistinct)), onset.sum(count(record.DBQueries))-onset.sum(count(record.DBNotFound)))
		explains := func(cause signal) bool { return onset.sum(cause) >= max(keys/4, fewest) }
		existing := func(s *step) float64 { return s.missed - s.absent }
		misses := fmt.Sprintf("%s of requests (%s) missed for keys that exist.", s.percent(existing, handled), s.perSecond(existing))
		spread := fmt.Sprintf("The hottest key drew %s of the queries.", s.percent(count(record.DBHottest), count(record.DBDemand)))
		before, usualKnown := t.expiriesAround(onset)
		// After a gap in the signals, the misses may be the rest of something that began unseen.
		leadUp := t.between(s.from()-pause, onset.until())
		sawOnset := leadUp.measured(record.RedisExpired, record.DBDemand, record.DBNotFound, record.DBDistinct)
		undetermined := func(why string) Episode {
			e := t.episode(Undetermined, s, nil, misses, why)
			e.Suspects = []Kind{Avalanche, ColdCache}
			return e
		}

		switch {
		case onset.sum(count(record.DBDistinct))-onset.sum(count(record.DBNotFound)) < fewest && onset.sum(existing) > rise*onset.sum(count(record.DBDistinct)):
			if !overlaps(known, Breakdown, s.from(), s.until()) {
				episodes = append(episodes, t.episode(Breakdown, s, remedies(Breakdown), misses, fmt.Sprintf("They were for fewer than %d keys.", fewest)))
			}
		case len(onset.having(record.RedisExpired)) == 0 || !usualKnown && explains(expired):
			episodes = append(episodes, undetermined("Without redis_expired, keys that expired look like "+
				"keys that were never cached."))
		case explains(expired) && onset.rate(expired) >= rise*before:
			spike := fmt.Sprintf("Redis expired %s keys as it began (%s), against %s/s otherwise.",
				format.Number(onset.sum(expired)), onset.perSecond(expired), format.Number(before))
			episodes = append(episodes, t.episode(Avalanche, s, remedies(Avalanche), spike, misses, spread))
		case explains(expired) || explains(count(record.RedisEvicted)) || explains(count(record.DBWrites)):
		// As a herd ends, its queries are still in the sample, and pass for those of other keys.
		case s.sum(seconds) < pause.Seconds() && overlaps(known, Breakdown, s.from()-pause, s.until()):
		// After an avalanche, keys that are seldom asked for go on missing for a long time.
		case onset.ratio(crowd, handled) >= 0.25 || s.sum(hurt) >= s.sum(offered)/100 && !overlaps(episodes, Avalanche, 0, s.from()):
			if !sawOnset {
				episodes = append(episodes, undetermined("Readings are missing where it began, "+
					"so keys may have expired unseen."))
				continue
			}
			evidence := []string{misses, fmt.Sprintf("Only %s keys expired as it began, so this is no avalanche.", format.Number(onset.sum(expired)))}
			if onset.sum(expired) == 0 {
				evidence[1] = "No key expired as it began, so this is no avalanche."
			}
			episodes = append(episodes, t.episode(ColdCache, s, remedies(ColdCache), append(evidence, t.whyCold(onset, known)...)...))
		}
	}
	return episodes
}

// expiriesAround is the median rate of the half minute before or, if nothing was
// measured then, after. It reports false if neither was measured.
func (t timeline) expiriesAround(onset stretch) (float64, bool) {
	around := t.between(onset.from()-30*time.Second, onset.from()).having(record.RedisExpired)
	if len(around) == 0 {
		around = t.between(onset.until(), onset.until()+30*time.Second).having(record.RedisExpired)
	}
	return around.quantile(0.5, around.bySecond(count(record.RedisExpired), seconds)), len(around) > 0
}

func (t timeline) whyCold(onset stretch, known []Episode) (evidence []string) {
	earlier := t.between(0, onset.from())
	if earlier.measured(record.RedisHits) && earlier.sum(count(record.RedisHits)) == 0 {
		return []string{"Redis had served no hit before in this run."}
	}
	if overlaps(known, Outage, onset.from()-pause, onset.from()+time.Nanosecond) {
		evidence = []string{"It follows an outage."}
	}
	memory := func(s *step) (float64, bool) { return s.Value(record.RedisMemory) }
	was, is := t.between(onset.from()-time.Minute, onset.from()).quantile(0.9, memory), onset.quantile(0, memory)
	if is > 0 && is < was*0.8 {
		return append(evidence, fmt.Sprintf("Redis's memory fell from %s to %s: it was emptied.", format.Bytes(was), format.Bytes(is)))
	}
	return append(evidence, "The keys were lost or removed, or had not been asked for lately.")
}

func overlaps(episodes []Episode, kind Kind, from, until time.Duration) bool {
	return slices.ContainsFunc(episodes, func(e Episode) bool { return e.Kind == kind && e.From < until && from < e.Until })
}
