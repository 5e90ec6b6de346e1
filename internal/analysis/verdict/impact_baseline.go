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
	// downShare is the share answered under which a service is down, and so sets no baseline.
	downShare = 0.5

	// These many standard deviations are put down to chance: near a fault, and
	// long after it, where there are many more intervals for chance to act in.
	nearSigmas = 3
	lateSigmas = 5
	// strayLosses adds to lateSigmas, since standard deviations understate how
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

// A baseline is how a service behaved before a fault.
type baseline struct {
	lossRate float64
	tried    int64 // the requests that lossRate rests on; 0 if it is assumed
	latency  *latencyBaseline
}

// A latencyBaseline holds, for each of slownessRules, the latency over which an
// answer is slow and the share of answers that were so anyway.
type latencyBaseline struct {
	known      bool
	limits     [len(slownessRules)]time.Duration
	slowShares [len(slownessRules)]float64
	// judged keeps slowShare's results by the sample's start, since many faults
	// can share one baseline and histograms are costly to read.
	judged map[time.Duration]float64
}

// assumedBaseline stands until something is measured: nothing is lost, and an
// answer within 100 ms is quick by any standard.
func assumedBaseline() baseline {
	latency := &latencyBaseline{judged: map[time.Duration]float64{}}
	for i, rule := range slownessRules {
		latency.limits[i] = 100 * time.Millisecond
		latency.slowShares[i] = 1 - rule.percentile/100
	}
	return baseline{latency: latency}
}

// baselineSamples gives the samples with traffic in the few seconds before the one at
// end, leaving out any that began before notBefore.
func (t timeline) baselineSamples(f record.Fault, end int, notBefore time.Duration) []sample {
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
	if next.from >= notBefore && next.tried > 0 && t.lookback(f) <= next.length()/10 {
		return []sample{next}
	}
	return nil
}

// answeredShare is 1 if there are no samples.
func answeredShare(samples []sample) float64 {
	tried, lost := totals(samples)
	return 1 - float64(lost)/float64(max(tried, 1))
}

// withLossesOf takes its rate of loss from the samples before a fault, if there are any.
func (b baseline) withLossesOf(before []sample) baseline {
	tried, lost := totals(before)
	switch {
	case tried == 0: // the earlier baseline stands
	case answeredShare(before) < downShare:
		b.lossRate, b.tried = 0, 0
	default:
		b.lossRate, b.tried = float64(lost)/float64(tried), tried
	}
	return b
}

// withLatencyOf takes its latency from the samples before a fault, if there are any.
// It goes by the median sample, so that a hiccup does not become the baseline.
func (b baseline) withLatencyOf(before []sample) baseline {
	before = slices.DeleteFunc(slices.Clone(before), func(s sample) bool { return s.latency.IsZero() })
	if len(before) == 0 || answeredShare(before) < downShare {
		return b
	}
	b.latency = &latencyBaseline{known: true, judged: map[time.Duration]float64{}}
	for i, rule := range slownessRules {
		var percentiles []time.Duration
		for _, s := range before {
			percentiles = append(percentiles, s.latency.Percentile(rule.percentile))
		}
		slices.Sort(percentiles)
		usual := percentiles[(len(percentiles)-1)/2]
		limit := max(time.Duration(rule.factor*float64(usual)), usual+rule.margin)

		var over, answers int64
		for _, s := range before {
			over += s.latency.CountOver(limit)
			answers += s.latency.Count()
		}
		b.latency.limits[i] = limit
		b.latency.slowShares[i] = max(float64(over)/float64(answers), 1-rule.percentile/100)
	}
	return b
}

func (b baseline) ignoringLatency() baseline {
	b.latency = nil
	return b
}

// isLosing reports whether a sample lost more than chance explains.
func (b baseline) isLosing(s sample) bool {
	return b.lostTooMany(s.lost, s.tried, b.lossRate, nearSigmas)
}

// isSurelyLosing asks for more evidence, and allows that a baseline which lost
// nothing may have been lucky.
func (b baseline) isSurelyLosing(samples []sample) bool {
	tried, lost := totals(samples)
	rate := b.lossRate
	if b.tried > 0 {
		rate = max(rate, 1/float64(b.tried+1))
	}
	return b.lostTooMany(lost-strayLosses, tried, rate, lateSigmas)
}

// lostTooMany tests the losses beyond lossTolerance against a rate.
func (b baseline) lostTooMany(lost, tried int64, rate, deviations float64) bool {
	tolerated := int64(lossTolerance * float64(tried))
	return exceeds(lost-tolerated, tried, rate, deviations*b.uncertainty(tried))
}

// uncertainty widens a standard deviation, since the baseline's rate p is itself an estimate.
// In k trials, the losses vary by kp(1-p). The expected losses, k times a rate taken from m
// trials, vary by k²p(1-p)/m. The variances add, to kp(1-p)(1 + k/m).
func (b baseline) uncertainty(tried int64) float64 {
	if b.tried == 0 {
		return 1
	}
	return math.Sqrt(1 + float64(tried)/float64(b.tried))
}

// excessLosses counts the losses beyond the normal rate, unless chance explains them.
func (b baseline) excessLosses(samples []sample) int64 {
	tried, lost := totals(samples)
	if !exceeds(lost, tried, b.lossRate, nearSigmas*b.uncertainty(tried)) {
		return 0
	}
	return lost - int64(math.Round(float64(tried)*b.lossRate))
}

// slowShare gives the share of a sample's answers that were slow, or 0 if it
// breaks none of slownessRules.
func (b *latencyBaseline) slowShare(s sample) float64 {
	if share, ok := b.judged[s.from]; ok {
		return share
	}
	var share float64
	answers := s.latency.Count()
	for i, rule := range slownessRules {
		// A request that the generator sent late is not the service's doing.
		over := s.latency.CountOver(b.limits[i]) - s.lag.CountOver(b.limits[i])
		if exceeds(over, answers, b.slowShares[i], nearSigmas) && float64(over) >= rule.minShare*float64(answers) {
			share = max(share, float64(over)/float64(answers))
		}
	}
	b.judged[s.from] = share
	return share
}

// exceeds reports whether count is more than so many standard deviations above
// the mean of a binomial: a one-sided z-test, with mean np and variance np(1-p).
func exceeds(count, trials int64, rate, deviations float64) bool {
	rate = min(rate, 1)
	mean := float64(trials) * rate
	return float64(count) > mean+deviations*math.Sqrt(mean*(1-rate))
}
