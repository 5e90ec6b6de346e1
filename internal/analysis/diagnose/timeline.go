package diagnose

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/parallel"
	"github.com/cachedrill/cachedrill/record"
)

const (
	// largeShare is a share of requests that is worth a name even if it does no
	// harm. It is where the usual alert on the hit ratio fires.
	largeShare = 0.05
	// riseFactor is how many times its usual level a signal must reach to have risen.
	riseFactor = 3
	// minEvents is the least number of events that anything is concluded from.
	minEvents = 10
	// fewRequests are too few for a share of them to be sure.
	fewRequests = 100
	// An answer is slow at five times the usual median, but never under leastSlowOver.
	leastSlowOver = 100 * time.Millisecond
	// episodeGap is how long a signal must be gone for its episode to be over.
	episodeGap = time.Second
)

// A timeline is all the buckets of a run, in order.
type timeline struct {
	series
	source   source
	slowOver time.Duration // as in Diagnosis
}

func newTimeline(intervals []record.Interval) timeline {
	t := timeline{series: makeBuckets(intervals), source: sourceOf(intervals)}
	var sample series // adding up every bucket's histograms would take longer than all the rest
	for i := 0; i < len(t.series); i += len(t.series)/50 + 1 {
		sample = append(sample, t.series[i])
	}
	median := sample.calmest(func(b *bucket) (float64, bool) { return b.Value("p50") })
	t.slowOver = max(leastSlowOver, time.Duration(5*median*float64(time.Second)))
	parallel.For(len(t.series), func(i int) { t.series[i].countSlow(t.slowOver) })
	t.markRefusals()
	t.markSilences()
	t.source.countMisses(t.series)
	// Requests are recorded where they were scheduled, and stay in the service for as long as they wait.
	var congestedUntil time.Duration
	for _, b := range t.series {
		missesSuffered := b.longestWait > 0 && lostOrSlow(b) >= max(b.missed/4, minEvents)
		if b.harmed() || missesSuffered {
			congestedUntil = max(congestedUntil, b.Until()+b.longestWait)
		}
		b.congested = b.From < congestedUntil
	}
	return t
}

// groupBy groups the buckets that show something. A bucket that is masked could not
// have shown it, so it neither joins a group nor ends one.
func (t timeline) groupBy(shows, masked func(*bucket) bool) (groups []series) {
	gone := episodeGap // how long it has not shown
	for _, b := range t.series {
		switch {
		case shows(b):
			if gone >= episodeGap {
				groups = append(groups, nil)
			}
			groups[len(groups)-1] = append(groups[len(groups)-1], b)
			gone = 0
		case masked == nil || !masked(b):
			gone += b.Length
		}
	}
	return groups
}

// surges finds where one part of the misses is a large share of a whole or,
// while requests suffer, has risen and stands out.
func (t timeline) surges(part, whole signal, standsOut, masked func(*bucket) bool) []series {
	// A bucket in which the misses could not be split has none of any part, which is no usual level.
	seen := t.filter(func(b *bucket) bool {
		return b.measured(record.DBQueries, record.DBNotFound) || t.source.knowsKeys(series{b})
	})
	floor := riseFactor * seen.calmest(seen.bySecond(part, whole))
	groups := t.groupBy(func(b *bucket) bool {
		// At a few requests a second, no bucket alone is beyond chance. On the wire,
		// whose counts are no sample, its neighbours may vouch for it.
		pool := series{b}
		if t.source == (wire{}) && whole(b) < fewRequests && part(b) > largeShare*whole(b) {
			pool = t.between(b.From-time.Second, b.Until()+time.Second)
		}
		share := max(lessChance(part(b))/whole(b), lessChance(pool.sum(part))/pool.sum(whole))
		return share > largeShare || b.congested && share > floor && standsOut(b)
	}, masked)
	return slices.DeleteFunc(groups, func(s series) bool { return !s.isSignificant(part) })
}

// isSignificant tells an episode from a blip: its events did harm, or were as many
// as all the requests of a tenth of a second.
func (s series) isSignificant(events signal) bool {
	n := s.sum(events)
	return n >= minEvents && (s.sum(lostOrSlow) >= max(n/4, minEvents) || n >= s.rate(offered)/10)
}
