package diagnose

import (
	"slices"

	"github.com/cachedrill/cachedrill/record"
)

// A source turns one kind of measurement into the figures that the rules work on. There are two: a service's
// own counters (source_counters.go) and the wire (source_wire.go).
type source interface {
	// signals are the counts that it needs in order to name every cause.
	signals() []record.Metric
	// countMisses sets each bucket's figures from handled on.
	countMisses(t series)
	// knowsKeys reports whether the misses of a series could be told apart by key.
	knowsKeys(s series) bool
	// knowsExpiries reports whether the bucket's expiries were measured.
	knowsExpiries(b *bucket) bool
	// reloadedKeys counts the different keys that exist, missed and were loaded again.
	reloadedKeys(s series) float64
	// fewKeys reports whether under minEvents keys drew the misses, several each.
	fewKeys(s series) bool
	// steadyCauses count what removes keys in the ordinary course of things, and countMisses has not allowed for.
	steadyCauses() []signal
	// newAbsentShare is the share of the misses for absent keys whose key had not just missed.
	newAbsentShare(t, s series) (share float64, known bool)

	// These word the evidence for a surge in each part of the misses.
	absentEvidence(s series) []string
	hotKeyEvidence(s series) string
	otherKeysEvidence(s series) (misses, spread string)
}

// sourceOf prefers a service's own counters if it has them all, since they also see what waits in its pool.
func sourceOf(intervals []record.Interval) source {
	w := record.NewWindow(intervals)
	hasAll := func(s source) bool {
		return !slices.ContainsFunc(s.signals(), func(m record.Metric) bool { return w.Coverage(m) == 0 })
	}
	if !hasAll(counters{}) && hasAll(wire{}) {
		return wire{}
	}
	return counters{}
}
