package diagnose

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// penetrations finds surges of misses for keys that do not exist.
func (t timeline) penetrations() (episodes []Episode) {
	const deadLinks = 0.02 // the share of requests for absent keys that any site has
	standsOut := func(b *bucket) bool { return b.absent >= max(b.missed/2, deadLinks*b.handled) }
	unseen := func(b *bucket) bool { return b.refused || b.silent }
	for _, s := range t.surges(absent, handled, standsOut, unseen) {
		if t.sampleTooSmall(s, noRowSample) {
			continue
		}
		e := t.episode(Penetration, s, t.source.absentEvidence(s)...)
		newShare, known := t.source.newAbsentShare(t.series, s)
		nullCache := []string{"null_cache"}
		switch {
		case !known:
			e.remedies = slices.Concat(e.remedies, nullCache)
		case newShare < 0.5:
			e.remedies = slices.Concat(nullCache, e.remedies)
			e.Evidence = append(e.Evidence, "The keys repeat: "+format.Percent(1-newShare)+" had missed just before.")
		default:
			e.Evidence = append(e.Evidence,
				"Most of these misses do not repeat within a second, so negative caching would not stop them.")
		}
		episodes = append(episodes, e)
	}
	return episodes
}

// breakdowns finds surges of misses for one key that exists.
func (t timeline) breakdowns() (episodes []Episode) {
	standsOut := func(b *bucket) bool { return b.hotKey >= max(b.missed/100, minEvents) }
	for _, s := range t.surges(hotKey, handled, standsOut, (*bucket).redisDown) {
		if t.sampleTooSmall(s, dbHottest) {
			continue
		}
		episodes = append(episodes, t.episode(Breakdown, s, t.source.hotKeyEvidence(s)))
	}
	return episodes
}

// sampleTooSmall reports whether a surge rests on under minEvents queries. Counters split the misses in the
// proportions of the queries that reached the database, so a few of those can pass for many misses.
func (t timeline) sampleTooSmall(s series, sample signal) bool {
	return t.source == (counters{}) && s.sum(sample) < minEvents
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
