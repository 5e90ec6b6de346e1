package diagnose

import (
	"slices"
	"sort"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
)

// A series is some buckets in order, not always adjacent.
type series []*bucket

func (s series) from() time.Duration  { return s[0].From }
func (s series) until() time.Duration { return s[len(s)-1].Until() }

// between returns the buckets that overlap [from, until).
func (s series) between(from, until time.Duration) series {
	first := sort.Search(len(s), func(i int) bool { return s[i].Until() > from })
	end := sort.Search(len(s), func(i int) bool { return s[i].From >= until })
	return s[first:max(first, end)]
}

// filter keeps the buckets that pass a test.
func (s series) filter(keep func(*bucket) bool) series {
	return slices.DeleteFunc(slices.Clone(s), func(b *bucket) bool { return !keep(b) })
}

// stretches splits the buckets that pass a test into runs of neighbours.
func (s series) stretches(test func(*bucket) bool) (stretches []series) {
	inStretch := false
	for _, b := range s {
		if !test(b) {
			inStretch = false
			continue
		}
		if !inStretch {
			stretches, inStretch = append(stretches, nil), true
		}
		stretches[len(stretches)-1] = append(stretches[len(stretches)-1], b)
	}
	return stretches
}

// all reports whether every bucket passes a test.
func (s series) all(test func(*bucket) bool) bool {
	return !slices.ContainsFunc(s, func(b *bucket) bool { return !test(b) })
}

func (s series) sum(of signal) (sum float64) {
	for _, b := range s {
		sum += of(b)
	}
	return sum
}

// ratio is 0 where there is nothing to divide by.
func (s series) ratio(part, whole signal) float64 {
	if total := s.sum(whole); total > 0 {
		return s.sum(part) / total
	}
	return 0
}

func (s series) rate(of signal) float64     { return s.ratio(of, seconds) }
func (s series) perSecond(of signal) string { return format.Number(s.rate(of)) + "/s" }

func (s series) percent(part, whole signal) string {
	return format.Percent(min(s.ratio(part, whole), 1))
}

// quantile leaves out the buckets that have no value, and is 0 if none has one.
func (s series) quantile(q float64, of func(*bucket) (float64, bool)) float64 {
	var values []float64
	for _, b := range s {
		if v, ok := of(b); ok {
			values = append(values, v)
		}
	}
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(q*float64(len(values)))]
}

// calmest is the usual level of a figure. A drill spends most of its time in trouble,
// so this is the lowest tenth, not the median.
func (s series) calmest(of func(*bucket) (float64, bool)) float64 { return s.quantile(0.1, of) }

// per is the ratio of two signals in one bucket.
func per(part, whole signal) func(*bucket) (float64, bool) {
	return func(b *bucket) (float64, bool) { return part(b) / whole(b), whole(b) > 0 }
}

// bySecond is per over the second that a bucket begins, for counts that are sparse or come in bursts.
func (s series) bySecond(part, whole signal) func(*bucket) (float64, bool) {
	return func(b *bucket) (float64, bool) {
		second := s.between(b.From, b.From+time.Second)
		return second.ratio(part, whole), second.sum(whole) > 0
	}
}
