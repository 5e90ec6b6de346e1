package diagnose

import (
	"fmt"
	"slices"
	"time"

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
func Protections(run *record.Run) (found []Protection) {
	w, longestRequest := run.Wire, longestRequest(run.Intervals)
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
			add("mutex", "A lock in Redis was held for "+plural(float64(p.LockedFills), "fill")+".")
		case isCoalesced(p, w) && herdWaited(p, longestRequest):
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

// isLocked wants a lock that is the rule, and that worked. One fill will do if it held back a herd.
func isLocked(p record.KeyPattern) bool {
	tested := p.LockedFills >= 3 || p.LockedFills > 0 && p.WorstHerd >= minEvents
	return tested && p.LockedFills >= p.Rebuild.Count()/2 && p.MostFills <= 2
}

// isCoalesced wants a herd that led to few rebuilds. Rebuilds that are given up fill nothing,
// so the database, if it was seen, must not have had a herd either. A statement that runs far more often than
// keys miss is no rebuild, and has a herd of its own when the requests that shared one go on together.
func isCoalesced(p record.KeyPattern, w record.Wire) bool {
	most := min(p.WorstHerd/5, minEvents-1)
	misses := sumOf(w.Cache.Patterns, func(p record.KeyPattern) float64 { return float64(p.Misses) })
	hadHerd := func(s record.Statement) bool {
		return s.Kind == record.ReadStatement && s.MostIdentical > most && float64(s.Count) <= riseFactor*misses
	}
	if w.Database != nil && slices.ContainsFunc(w.Database.Statements, hadHerd) {
		return false
	}
	return p.WorstHerd >= minEvents && p.WorstHerdFills > 0 && p.MostFills <= most
}

// herdWaited reports whether some request took about as long as the longest rebuild, as one that shares it must.
// A key that cannot be filled, because Redis refuses writes or the database is down, also has many misses and then
// one fill. A short rebuild is let pass, since it may be from the settling load, whose requests are not timed.
func herdWaited(p record.KeyPattern, longestRequest time.Duration) bool {
	rebuild := p.Rebuild.Max()
	return rebuild < time.Second || longestRequest.Seconds() >= nearlyAll*rebuild.Seconds()
}

func longestRequest(intervals []record.Interval) (longest time.Duration) {
	for _, in := range intervals {
		for _, stream := range in.Streams {
			longest = max(longest, stream.Latency.Max())
		}
	}
	return longest
}

// cachesAbsence wants markers and, if the database was seen, as many queries that found nothing.
// A small value that many keys share may be only a flag.
func cachesAbsence(p record.KeyPattern, database *record.DatabaseProfile) bool {
	explains := func(s record.Statement) bool { return s.NotFound >= p.Markers/2 }
	return p.Markers >= minEvents && (database == nil || slices.ContainsFunc(database.Statements, explains))
}
