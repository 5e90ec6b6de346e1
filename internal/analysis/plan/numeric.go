package plan

import "math"

// These times, in seconds, stand for zero and infinity where those would give NaN.
const instant, forever = 1e-6, 1e12

// atLeastOne is the chance that a Poisson count of this mean is not zero:
// 1 - exp(-mean), in a form that stays exact for the rarest keys.
func atLeastOne(mean float64) float64 { return -math.Expm1(-mean) }

// ratio is part / whole, or 0 if the whole is 0.
func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}

// largestFitting finds the greatest x in [low, high] that fits, to a part in
// 10,000, or gives low if none does. It bisects on a log scale, so low must be
// positive, and whatever is below a value that fits must fit too.
func largestFitting(low, high float64, fits func(x float64) bool) float64 {
	if fits(high) {
		return high
	}
	for high > low*1.0001 {
		middle := math.Sqrt(low * high)
		if fits(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}
