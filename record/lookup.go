package record

import (
	"slices"
	"sort"
	"time"
)

// Variant finds a variant by name.
func (h *Header) Variant(name string) (Variant, bool) {
	i := slices.IndexFunc(h.Variants, func(v Variant) bool { return v.Name == name })
	if i < 0 {
		return Variant{}, false
	}
	return h.Variants[i], true
}

// Phase finds a phase by name. No name means the whole run.
func (h *Header) Phase(name string) (Phase, bool) {
	if name == "" {
		return Phase{Until: h.Duration}, true
	}
	i := slices.IndexFunc(h.Phases, func(p Phase) bool { return p.Name == name })
	if i < 0 {
		return Phase{}, false
	}
	return h.Phases[i], true
}

// StreamIndexes gives the indexes of the named streams, each once, for
// NewWindow. It reports false if a name is not a stream's.
func (h *Header) StreamIndexes(names []string) ([]int, bool) {
	var indexes []int
	for _, name := range names {
		indexes = append(indexes, slices.Index(h.Streams, name))
	}
	slices.Sort(indexes)
	return slices.Compact(indexes), !slices.Contains(indexes, -1)
}

// DBCapacity is the queries a second that the modelled database can run, or 0.
func (v Variant) DBCapacity() float64 {
	if v.DBQueryTime <= 0 {
		return 0
	}
	return float64(v.DBConnections) / v.DBQueryTime.Seconds()
}

// Until is when the interval ends.
func (i *Interval) Until() time.Duration { return i.From + i.Length }

// Length is how much of the run was recorded.
func (r *Run) Length() time.Duration {
	if len(r.Intervals) == 0 {
		return 0
	}
	return r.Intervals[len(r.Intervals)-1].Until()
}

// Between returns the intervals that overlap [from, until).
func (r *Run) Between(from, until time.Duration) []Interval {
	first, end := r.Places(from, until)
	return r.Intervals[first:end]
}

// Places gives the indexes of Between's intervals: they are Intervals[first:end].
func (r *Run) Places(from, until time.Duration) (first, end int) {
	first = sort.Search(len(r.Intervals), func(i int) bool { return r.Intervals[i].Until() > from })
	end = sort.Search(len(r.Intervals), func(i int) bool { return r.Intervals[i].From >= until })
	return first, max(first, end)
}
