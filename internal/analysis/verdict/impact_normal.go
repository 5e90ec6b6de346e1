package verdict

import (
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const (
	// baselineTime is how much of the run before a fault says what is normal.
	baselineTime = 3 * time.Second
	// lossTolerance is a rise in the share lost that is too small to call harm.
	lossTolerance = 0.001
	// downShare is a share answered that is nothing to return to.
	downShare = 0.5

	// These many standard deviations are put down to chance: near a fault, and
	// long after it, where there are many more intervals for chance to act in.
	chance     = 3
	lateChance = 5
	// strayLosses adds to lateChance, since standard deviations understate how
	// often rare events come in twos and threes.
	strayLosses = 4
)

// slownessRules say when an interval is much slower than normal: when at least
// minShare of its answers take both factor times and margin more than the normal
// percentile. The margins keep a fast service's jitter from counting.
var slownessRules = [...]struct {
	percentile, factor float64
	margin             time.Duration
	minShare           float64
}{
	{percentile: 90, factor: 2, margin: 5 * time.Millisecond, minShare: 0.5},   // most answers are slower
	{percentile: 99, factor: 3, margin: 50 * time.Millisecond, minShare: 0.02}, // the tail is far slower
}

// A normal is how a service behaved before a fault.
type normal struct {
	lossRate float64
	tried    int64 // the requests that lossRate rests on; 0 if it is assumed
	latency  *normalLatency
}

// A normalLatency holds, for each of slownessRules, the latency over which an
// answer is slow and the share of answers that were so anyway.
type normalLatency struct {
	known      bool
	limits     [len(slownessRules)]time.Duration
	slowShares [len(slownessRules)]float64
	// judged keeps slowShare's results by the sample's start, since many faults
	// can share one normal and histograms are costly to read.
	judged map[time.Duration]float64
}

// assumedNormal stands until something is measured: nothing is lost, and an
// answer within 100 ms is quick by any standard.
func assumedNormal() normal {
	latency := &normalLatency{judged: map[time.Duration]float64{}}
	for i, rule := range slownessRules {
		latency.limits[i] = 100 * time.Millisecond
		latency.slowShares[i] = 1 - rule.percentile/100
	}
	return normal{latency: latency}
}

// baseline gives the samples with traffic in the few seconds before the one at
// end, leaving out any that began before notBefore.
func (t timeline) baseline(f record.Fault, end int, notBefore time.Duration) []sample {
	var samples []sample
	var seen time.Duration
	for i := end - 1; i >= 0 && seen < baselineTime && t.samples[i].from >= notBefore; i-- {
		seen += t.samples[i].length()
		if t.samples[i].tried > 0 {
			samples = append(samples, t.samples[i])
		}
	}
	if len(samples) > 0 || end >= t.at(f.At) {
		return samples
	}
	// The next sample will do if the fault reaches only the very end of it.
	next := t.samples[end]
	if next.from >= notBefore && next.tried > 0 && t.reach(f) <= next.length()/10 {
		return []sample{next}
	}
	return nil
}

// answeredShare is 1 if there are no samples.
func answeredShare(samples []sample) float64 {
	tried, lost := totals(samples)
	return 1 - float64(lost)/float64(max(tried, 1))
}

// withLossesOf takes its rate of loss from a baseline, if there is one.
func (n normal) withLossesOf(baseline []sample) normal {
	tried, lost := totals(baseline)
	switch {
	case tried == 0:
	case answeredShare(baseline) < downShare:
		n.lossRate, n.tried = 0, 0
	default:
		n.lossRate, n.tried = float64(lost)/float64(tried), tried
	}
	return n
}

// withLatencyOf takes its latency from a baseline, if there is one. It goes by
// the median sample, so that a hiccup does not become the normal.
func (n normal) withLatencyOf(baseline []sample) normal {
	baseline = slices.DeleteFunc(slices.Clone(baseline), func(s sample) bool { return s.latency.IsZero() })
	if len(baseline) == 0 || answeredShare(baseline) < downShare {
		return n
	}
	n.latency = &normalLatency{known: true, judged: map[time.Duration]float64{}}
	for i, rule := range slownessRules {
		var percentiles []time.Duration
		for _, s := range baseline {
			percentiles = append(percentiles, s.latency.Percentile(rule.percentile))
		}
		slices.Sort(percentiles)
		usual := percentiles[(len(percentiles)-1)/2]
		limit := max(time.Duration(rule.factor*float64(usual)), usual+rule.margin)

		var over, answers int64
		for _, s := range baseline {
			over += countOver(s.latency, limit)
			answers += s.latency.Count()
		}
		n.latency.limits[i] = limit
		n.latency.slowShares[i] = max(float64(over)/float64(answers), 1-rule.percentile/100)
	}
	return n
}

func (n normal) ignoringLatency() normal {
	n.latency = nil
	return n
}

// isLosing reports whether a sample lost more than chance explains.
func (n normal) isLosing(s sample) bool {
	return n.lostTooMany(s.lost, s.tried, n.lossRate, chance)
}

// isSurelyLosing asks for more evidence, and allows that a baseline which lost
// nothing may have been lucky.
func (n normal) isSurelyLosing(samples []sample) bool {
	tried, lost := totals(samples)
	rate := n.lossRate
	if n.tried > 0 {
		rate = max(rate, 1/float64(n.tried+1))
	}
	return n.lostTooMany(lost-strayLosses, tried, rate, lateChance)
}

func (n normal) lostTooMany(lost, tried int64, rate, deviations float64) bool {
	tolerated := int64(lossTolerance * float64(tried))
	return exceeds(lost-tolerated, tried, rate, deviations*n.uncertainty(tried))
}

// uncertainty widens a standard deviation, since the normal rate is itself an
// estimate: the variances of two samples add.
func (n normal) uncertainty(tried int64) float64 {
	if n.tried == 0 {
		return 1
	}
	return math.Sqrt(1 + float64(tried)/float64(n.tried))
}

// excessLosses counts the losses beyond the normal rate, unless chance explains them.
func (n normal) excessLosses(samples []sample) int64 {
	tried, lost := totals(samples)
	if !exceeds(lost, tried, n.lossRate, chance*n.uncertainty(tried)) {
		return 0
	}
	return lost - int64(math.Round(float64(tried)*n.lossRate))
}

// slowShare gives the share of a sample's answers that were slow, or 0 if it
// breaks none of slownessRules.
func (n *normalLatency) slowShare(s sample) float64 {
	if share, ok := n.judged[s.from]; ok {
		return share
	}
	var share float64
	answers := s.latency.Count()
	for i, rule := range slownessRules {
		// A request that the generator sent late is not the service's doing.
		over := countOver(s.latency, n.limits[i]) - countOver(s.lag, n.limits[i])
		if exceeds(over, answers, n.slowShares[i], chance) && float64(over) >= rule.minShare*float64(answers) {
			share = max(share, float64(over)/float64(answers))
		}
	}
	n.judged[s.from] = share
	return share
}

func countOver(h record.Histogram, limit time.Duration) (count int64) {
	for latency, n := range h.All() {
		if latency > limit {
			count += n
		}
	}
	return count
}

// exceeds reports whether count is more than so many standard deviations above
// what a binomial of these trials and this rate gives.
func exceeds(count, trials int64, rate, deviations float64) bool {
	rate = min(rate, 1)
	mean := float64(trials) * rate
	return float64(count) > mean+deviations*math.Sqrt(mean*(1-rate))
}
