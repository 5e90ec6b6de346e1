package shop

import (
	"fmt"
	"slices"
	"strings"
)

// A Bug is a mistake that can be planted in the shop. It has the name of the audit's check that finds it.
type Bug string

// The bugs. Search for a name to see the mistake beside the sound code.
const (
	Stampede       Bug = "stampede"        // each request that misses rebuilds the key by itself
	CancelledFill  Bug = "cancelled_fill"  // a rebuild ends when its client hangs up
	AbsentRepeated Bug = "absent_repeated" // "no such product" is not cached
	AbsentRandom   Bug = "absent_random"   // IDs that never existed are looked up like any other
	SameTTL        Bug = "same_ttl"        // TTLs have no jitter
	RedisDown      Bug = "redis_down"      // of Redis's failures, only timeouts are handled
	RedisSilent    Bug = "redis_silent"    // Redis's timeouts are longer than the clients'
	RedisSlow      Bug = "redis_slow"      // each exchange rate costs a round trip
	DBFlood        Bug = "db_flood"        // the pool is huge, and nothing is refused
	DBSlow         Bug = "db_slow"         // reads that wait for the database hold workers that all reads share
	ColdStart      Bug = "cold_start"      // the exchange rates are put in Redis only at start-up
	StaleFill      Bug = "stale_fill"      // a fill does not notice a write that overtook it
)

// Bugs is a set of planted bugs. With none, the shop is sound.
type Bugs []Bug

// AllBugs lists every bug.
func AllBugs() Bugs {
	return Bugs{
		Stampede, CancelledFill, AbsentRepeated, AbsentRandom, SameTTL, RedisDown,
		RedisSilent, RedisSlow, DBFlood, DBSlow, ColdStart, StaleFill,
	}
}

// ParseBugs reads names with commas between them, or "all", or "none".
func ParseBugs(list string) (Bugs, error) {
	switch list {
	case "", "none":
		return nil, nil
	case "all":
		return AllBugs(), nil
	}
	var bugs Bugs
	for name := range strings.SplitSeq(list, ",") {
		if !AllBugs().Has(Bug(name)) {
			return nil, fmt.Errorf("there is no bug %q: give all, none, or some of %s", name, AllBugs())
		}
		bugs = append(bugs, Bug(name))
	}
	return bugs, nil
}

// Has says whether the bug is planted.
func (b Bugs) Has(bug Bug) bool { return slices.Contains(b, bug) }

// String is the list that ParseBugs reads.
func (b Bugs) String() string {
	if len(b) == 0 {
		return "none"
	}
	names := make([]string, len(b))
	for i, bug := range b {
		names[i] = string(bug)
	}
	return strings.Join(names, ",")
}
