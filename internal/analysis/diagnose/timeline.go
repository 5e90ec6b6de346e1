package diagnose

import (
	"slices"
	"sort"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/parallel"
	"github.com/cachedrill/cachedrill/record"
)

const (
	// large is a share of requests that is worth a name even if it does no
	// harm. It is where the usual alert on the hit ratio fires.
	large = 0.05
	// rise is how many times its usual level a signal must reach to have risen.
	rise = 3
	// fewest is the least number of events that anything is concluded from.
	fewest = 10
	// pause is how long a signal must be gone for its episode to be over.
	pause = time.Second
)

// A stretch is some steps in order, not always adjacent.
type stretch []*step

// A timeline is all the steps of a run.
type timeline struct {
	stretch
	slowOver time.Duration
}

func newTimeline(intervals []record.Interval) timeline {
	t := timeline{stretch: cut(intervals)}
	var sample stretch // adding up every step's histograms would take longer than all the rest
	for i := 0; i < len(t.stretch); i += len(t.stretch)/50 + 1 {
		sample = append(sample, t.stretch[i])
	}
	median := sample.usual(func(s *step) (float64, bool) { return s.Value("p50") })
	t.slowOver = max(100*time.Millisecond, time.Duration(5*median*float64(time.Second)))
	parallel.For(len(t.stretch), func(i int) {
		s := t.stretch[i]
		s.countSlow(t.slowOver)
		s.split(t.between(s.From, s.until()+5*time.Second))
	})
	var strainedUntil time.Duration
	for _, s := range t.stretch {
		if s.harmed() || s.wait > 0 && hurt(s) >= max(s.missed/4, fewest) {
			strainedUntil = max(strainedUntil, s.until()+s.wait)
		}
		s.strained = s.From < strainedUntil
	}
	return t
}

func (s stretch) from() time.Duration  { return s[0].From }
func (s stretch) until() time.Duration { return s[len(s)-1].until() }

// between returns the steps that overlap [from, until).
func (s stretch) between(from, until time.Duration) stretch {
	first := sort.Search(len(s), func(i int) bool { return s[i].until() > from })
	end := sort.Search(len(s), func(i int) bool { return s[i].From >= until })
	return s[first:max(first, end)]
}

func (s stretch) sum(of signal) (sum float64) {
	for _, one := range s {
		sum += of(one)
	}
	return sum
}

// ratio is 0 where there is nothing to divide by.
func (s stretch) ratio(part, whole signal) float64 {
	if total := s.sum(whole); total > 0 {
		return s.sum(part) / total
	}
	return 0
}

func (s stretch) rate(of signal) float64     { return s.ratio(of, seconds) }
func (s stretch) perSecond(of signal) string { return format.Number(s.rate(of)) + "/s" }

func (s stretch) percent(part, whole signal) string {
	return format.Percent(min(s.ratio(part, whole), 1))
}

func (s stretch) quantile(q float64, of func(*step) (float64, bool)) float64 {
	var values []float64
	for _, one := range s {
		if v, ok := of(one); ok {
			values = append(values, v)
		}
	}
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(q*float64(len(values)))]
}

// usual is a level at its calmest. A drill spends most of its time in trouble,
// so this is the lowest tenth, not the median.
func (s stretch) usual(of func(*step) (float64, bool)) float64 { return s.quantile(0.1, of) }

func per(part, whole signal) func(*step) (float64, bool) {
	return func(s *step) (float64, bool) { return part(s) / whole(s), whole(s) > 0 }
}

// bySecond is per over the second that a step begins, for counts that are sparse or come in bursts.
func (s stretch) bySecond(part, whole signal) func(*step) (float64, bool) {
	return func(one *step) (float64, bool) {
		second := s.between(one.From, one.From+time.Second)
		return second.ratio(part, whole), second.sum(whole) > 0
	}
}

// where groups the steps that show something. A step that is masked could not
// have shown it, so it neither joins a group nor ends one.
func (t timeline) where(shows, masked func(*step) bool) (groups []stretch) {
	gone := pause
	for _, s := range t.stretch {
		switch {
		case shows(s):
			if gone >= pause {
				groups = append(groups, nil)
			}
			groups[len(groups)-1], gone = append(groups[len(groups)-1], s), 0
		case masked == nil || !masked(s):
			gone += s.Length
		}
	}
	return groups
}

// surges finds where one part of the misses is a large share of requests or,
// while requests suffer, has risen and stands out.
func (t timeline) surges(part signal, standsOut, masked func(*step) bool) []stretch {
	// A step in which the misses could not be split has none of any part, which is no usual level.
	seen := t.having(record.DBQueries, record.DBNotFound)
	floor := rise * seen.usual(seen.bySecond(part, handled))
	groups := t.where(func(s *step) bool {
		n := surely(part(s))
		return n > large*s.handled || s.strained && n > floor*s.handled && standsOut(s)
	}, masked)
	return slices.DeleteFunc(groups, func(s stretch) bool { return !s.matters(part) })
}

// matters tells an episode from a blip: its events did harm, or were as many
// as all the requests of a tenth of a second.
func (s stretch) matters(events signal) bool {
	n := s.sum(events)
	return n >= fewest && (s.sum(hurt) >= max(n/4, fewest) || n >= s.rate(offered)/10)
}
