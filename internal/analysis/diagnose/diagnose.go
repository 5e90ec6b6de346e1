package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A Kind is what an episode was.
type Kind string

// The four failures of a cache, and what else can be found.
const (
	Penetration  Kind = "penetration"   // lookups of keys that do not exist
	Breakdown    Kind = "breakdown"     // a stampede that rebuilds one hot key
	Avalanche    Kind = "avalanche"     // many keys that expired together
	Outage       Kind = "outage"        // Redis did not answer
	ColdCache    Kind = "cold cache"    // many keys missing that had not expired
	SlowRedis    Kind = "slow redis"    // Redis answered, but late
	SlowDatabase Kind = "slow database" // the database answered late, and no failure of the cache flooded it
	Other        Kind = "other"         // harm that the signals show to be none of those
	Undetermined Kind = "undetermined"  // the signals that would tell were not measured
)

// Kinds lists them in the order that reports show them.
func Kinds() []Kind {
	return []Kind{Penetration, Breakdown, Avalanche, Outage, ColdCache, SlowRedis, SlowDatabase, Other, Undetermined}
}

// A Diagnosis is of one run.
type Diagnosis struct {
	Episodes []Episode       // by their start; they may overlap
	Missing  []record.Metric // signals that the rules use, and that were never measured
	Partial  []record.Metric // those that were measured in only part of the run
	SlowOver time.Duration   // an answer that took longer counts as slow
}

// An Episode is a part of the run with one cause.
type Episode struct {
	Kind        Kind
	From, Until time.Duration
	Evidence    []string // sentences, with figures
	// Suspects are the kinds that would fit an undetermined episode, if the signals narrow it at all.
	Suspects []Kind
	// Of the requests scheduled meanwhile, whatever harmed them: all, those
	// given no true answer, and those answered slowly.
	Offered, Lost, Slow int64

	remedies []string
}

// Mitigations lists those that fit the episode, the most direct first, less those that are on.
func (e Episode) Mitigations(on []string) []string {
	return slices.DeleteFunc(slices.Clone(e.remedies), func(name string) bool { return slices.Contains(on, name) })
}

// OfRun is Diagnose with the run's profile of the wire, if it has one. That names the keys or the
// statement concerned, and rules out the remedies that the service is seen to have.
func OfRun(run *record.Run) Diagnosis {
	d := Diagnose(run.Intervals)
	protections := Protections(run)
	for i := range d.Episodes {
		d.Episodes[i].addProfile(run.Wire, protections)
	}
	return d
}

// Diagnose finds the episodes in a run's consecutive intervals.
func Diagnose(intervals []record.Interval) Diagnosis {
	intervals = closeShortGaps(intervals)
	t := newTimeline(intervals)
	episodes := slices.Concat(t.penetrations(), t.breakdowns(), t.outages())
	episodes = append(episodes, t.massMisses(episodes)...)
	episodes = append(episodes, t.slowDatabase(episodes)...)
	episodes = append(episodes, t.slowRedis()...)
	episodes = append(episodes, t.unexplained(episodes)...)
	slices.SortStableFunc(episodes, func(a, b Episode) int { return cmp.Compare(a.From, b.From) })
	missing, partial := t.coverage(intervals)
	return Diagnosis{Episodes: episodes, Missing: missing, Partial: partial, SlowOver: t.slowOver}
}

// episode spans a series, and whatever lies between its buckets. It has the usual remedies of its kind.
func (t timeline) episode(kind Kind, s series, evidence ...string) Episode {
	all := t.between(s.from(), s.until())
	return Episode{
		Kind: kind, From: s.from(), Until: s.until(), Evidence: evidence, remedies: remedies[kind],
		Offered: int64(all.sum(offered)), Lost: int64(all.sum(lost)), Slow: int64(all.sum(slow)),
	}
}
