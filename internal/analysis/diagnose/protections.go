package diagnose

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A Protection is a mitigation that a service's traffic shows it to have, for the keys of one pattern.
type Protection struct {
	Mitigation string // as the reference service's setting is named, such as "ttl_jitter"
	Pattern    string
	Evidence   string // a sentence, with figures
}

// Name is the protection in plain words, such as "TTL jitter".
func (p Protection) Name() string { return RemedyName(p.Mitigation) }

// Protections lists what the traffic gives good evidence of, in the order of its patterns.
// One that is not listed may only not have been put to the test.
func Protections(w record.Wire) (found []Protection) {
	for _, p := range cachePatterns(w) {
		add := func(mitigation, evidence string) {
			found = append(found, Protection{Mitigation: mitigation, Pattern: p.Pattern, Evidence: evidence})
		}
		if isJittered(p.TTL) && !p.FixedTTLs {
			add("ttl_jitter", fmt.Sprintf("The middle 80%% of its TTLs spread from %s to %s.",
				format.LongTime(float64(p.TTL.P10)/1e3), format.LongTime(float64(p.TTL.P90)/1e3)))
		}
		switch {
		case isLocked(p):
			add("mutex", plural(float64(p.LockedFills), "fill")+" were made under a lock in Redis.")
		case isCoalesced(p, w.Database):
			add("singleflight", fmt.Sprintf("%s misses of one key led to %s.",
				format.Count(p.WorstHerd), plural(float64(p.WorstHerdFills), "rebuild")))
		}
		if cachesAbsence(p, w.Database) {
			add("null_cache", format.Count(p.Markers)+` fills stored only a marker for "no such thing".`)
		}
	}
	return found
}

// cachePatterns leaves out locks, sessions and the like, and the row that mixes many patterns.
func cachePatterns(w record.Wire) []record.KeyPattern {
	if w.Cache == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(w.Cache.Patterns), func(p record.KeyPattern) bool {
		return p.Use != record.UseCache || p.Pattern == record.OtherPatterns
	})
}

// isJittered wants TTLs that vary smoothly about one value. A few fixed TTLs under one pattern spread too,
// but then some of these five figures are equal, or they lie far apart.
func isJittered(ttl record.Spread) bool {
	const percentileError = 1.01
	apart := func(low, high int64) bool { return float64(high) > percentileError*float64(low) }
	return ttl.Count >= 2*minEvents && ttl.Min < ttl.P10 && ttl.P90 < ttl.Max &&
		apart(ttl.P10, ttl.P50) && apart(ttl.P50, ttl.P90) && ttl.P90 <= 10*ttl.P10
}

// isLocked wants a lock that is the rule, and that worked.
func isLocked(p record.KeyPattern) bool {
	return p.LockedFills >= max(p.Rebuild.Count()/2, 3) && p.MostFills <= 2
}

// isCoalesced wants a herd that led to few rebuilds. Rebuilds that are given up fill nothing,
// so the database, if it was seen, must not have had a herd either.
func isCoalesced(p record.KeyPattern, database *record.DatabaseProfile) bool {
	most := min(p.WorstHerd/5, minEvents-1)
	hadHerd := func(s record.Statement) bool { return s.Kind == record.ReadStatement && s.MostIdentical > most }
	if database != nil && slices.ContainsFunc(database.Statements, hadHerd) {
		return false
	}
	return p.WorstHerd >= minEvents && p.WorstHerdFills > 0 && p.MostFills <= most
}

// cachesAbsence wants markers and, if the database was seen, as many queries that found nothing.
// A small value that many keys share may be only a flag.
func cachesAbsence(p record.KeyPattern, database *record.DatabaseProfile) bool {
	explains := func(s record.Statement) bool { return s.NotFound >= p.Markers/2 }
	return p.Markers >= minEvents && (database == nil || slices.ContainsFunc(database.Statements, explains))
}
