package compare

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// lowerBound is the least by which next's mean exceeds base's, wrong with a chance of alpha.
//
// A run's noise grows with its figure, so the bound is worked out for the
// logarithm of the ratio of the means. To first order (the delta method), the
// error of that is the error of the mean of next[i]/nextMean - base[i]/baseMean.
func lowerBound(base, next []float64, alpha float64) float64 {
	baseMean, nextMean := stat.Mean(base, nil), stat.Mean(next, nil)
	if baseMean == 0 || nextMean == 0 {
		return nextMean - baseMean - margin(pairDifferences(base, next), alpha)
	}
	relative := make([]float64, len(base))
	for i := range relative {
		relative[i] = next[i]/nextMean - base[i]/baseMean
	}
	return nextMean*math.Exp(-margin(relative, alpha)) - baseMean
}

// upperBound is the most by which next's mean exceeds base's, wrong with a chance of alpha.
//
// One slow base run would widen the bound, though it is no evidence against the
// new side. Counting each improvement as no change can only raise the mean, so
// the bound of that is a bound too, and the tighter of the two is taken.
func upperBound(base, next []float64, alpha float64) float64 {
	diffs := pairDifferences(base, next)
	losses := make([]float64, len(diffs))
	for i, diff := range diffs {
		losses[i] = max(diff, 0)
	}
	return min(stat.Mean(diffs, nil)+margin(diffs, alpha), stat.Mean(losses, nil)+margin(losses, alpha))
}

// margin is the one-sided margin of error of the values' mean, by Student's t.
func margin(values []float64, alpha float64) float64 {
	n := float64(len(values))
	t := distuv.StudentsT{Sigma: 1, Nu: n - 1}
	return t.Quantile(1-alpha) * stat.StdErr(stat.StdDev(values, nil), n)
}

func pairDifferences(base, next []float64) []float64 {
	diffs := make([]float64, len(base))
	for i := range diffs {
		diffs[i] = next[i] - base[i]
	}
	return diffs
}
