package verdict

import (
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A hiccup is slowness that any machine shows now and then. It is shorter than
// hiccupTime or hiccupIntervals, and delays at most hiccupTraffic's worth of
// requests. Slow intervals up to hiccupGap apart are taken together.
const (
	hiccupTime      = 2 * time.Second
	hiccupIntervals = 3
	hiccupTraffic   = time.Second
	hiccupGap       = time.Second
)

// A condition is how an interval fared. A higher one is worse.
type condition int

const (
	unharmed condition = iota
	slow
	losing
)

// harm judges the samples from first until end, which follow a fault.
func (t timeline) harm(f record.Fault, first, end int, usual baseline) []condition {
	samples := t.samples[first:end]
	harms := make([]condition, len(samples))

	// Losses near the fault are its doing. Later ones are too, if they are beyond doubt.
	for _, episode := range episodes(samples, t.quietGap, usual.isLosing) {
		from, last := episode[0], episode[len(episode)-1]
		if samples[from].from < f.Until+t.quietGap || episodeSurelyLoses(samples, from, last, usual) {
			for _, i := range episode {
				harms[i] = losing
			}
		}
	}
	if usual.latency == nil {
		return harms
	}

	// Slowness is its doing if it lasts, or runs on from the fault or its harm.
	isSlow := func(s sample) bool { return usual.latency.slowShare(s) > 0 }
	for _, episode := range episodes(samples, hiccupGap, isSlow) {
		lasts := !isHiccup(samples, episode, usual.latency)
		for _, i := range episode {
			runsOn := samples[i].from <= f.Until || i > 0 && harms[i-1] != unharmed
			if lasts || runsOn {
				harms[i] = max(harms[i], slow)
			}
		}
	}
	return harms
}

// episodes groups the indexes of the samples that match. More than gap between
// two of them starts a new group.
func episodes(samples []sample, gap time.Duration, matches func(sample) bool) [][]int {
	var groups [][]int
	var latest time.Duration // the end of the last match
	for i, s := range samples {
		if !matches(s) {
			continue
		}
		if len(groups) == 0 || s.from-latest > gap {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], i)
		latest = s.until
	}
	return groups
}

// episodeSurelyLoses tests an episode as a whole, for a long mild loss, and each of
// its samples, for a short sharp one.
func episodeSurelyLoses(samples []sample, from, last int, usual baseline) bool {
	for i := from; i <= last; i++ {
		if usual.isSurelyLosing(samples[i : i+1]) {
			return true
		}
	}
	return usual.isSurelyLosing(samples[from : last+1])
}

// isHiccup reports whether an episode of slowness is too slight to blame on a fault.
func isHiccup(samples []sample, episode []int, usual *latencyBaseline) bool {
	var length, delayed time.Duration
	for _, i := range episode {
		length += samples[i].length()
		delayed += time.Duration(usual.slowShare(samples[i]) * float64(samples[i].length()))
	}
	isShort := length < hiccupTime || len(episode) < hiccupIntervals
	return isShort && delayed <= hiccupTraffic
}
