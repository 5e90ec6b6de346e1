package compare

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// The tests here are one-sided paired t-tests, stated as confidence bounds.
//
// A pair's two runs share a seed, so their difference d[i] = next[i] - base[i] leaves out
// how hard that seed was. With n pairs, and s the standard deviation of the differences,
//
//	(mean(d) - the true difference) / (s/√n)
//
// follows Student's t with n-1 degrees of freedom. So but for a chance of alpha, the true
// difference is within the margin t(1-alpha, n-1) × s/√n on a given side of mean(d).

// lowerBound is the least by which next's mean exceeds base's, wrong with a chance of alpha.
// capped is how many of a side's runs were winsorized; see margin.
//
// A run's noise grows with its figure, so the bound is worked out for log(N/B), where N and
// B are the two means. To first order (the delta method), an error e in N moves log(N) by
// e/N. So log(N/B) has the error of the mean of next[i]/N - base[i]/B. With m as the margin
// of that, the ratio is at least (N/B)×exp(-m), and the difference at least N×exp(-m) - B.
// A mean of 0 has no logarithm, so there the plain differences are used.
func lowerBound(base, next []float64, capped int, alpha float64) float64 {
	baseMean, nextMean := stat.Mean(base, nil), stat.Mean(next, nil)
	if baseMean == 0 || nextMean == 0 {
		return nextMean - baseMean - margin(pairDifferences(base, next), capped, alpha)
	}
	relative := make([]float64, len(base))
	for i := range relative {
		relative[i] = next[i]/nextMean - base[i]/baseMean
	}
	return nextMean*math.Exp(-margin(relative, capped, alpha)) - baseMean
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
	return min(stat.Mean(diffs, nil)+margin(diffs, 0, alpha), stat.Mean(losses, nil)+margin(losses, 0, alpha))
}

// margin is the one-sided margin of error of the values' mean.
//
// Values of which some were winsorized (lowered to the worst of the others) look steadier than
// they are. As in Tukey and McLaughlin's winsorized t, with k of n left as they were, the
// error is widened by n/k, and there are k-1 degrees of freedom.
func margin(values []float64, capped int, alpha float64) float64 {
	n, kept := float64(len(values)), float64(len(values)-capped)
	t := distuv.StudentsT{Sigma: n / kept, Nu: kept - 1}
	return t.Quantile(1-alpha) * stat.StdErr(stat.StdDev(values, nil), n)
}

func pairDifferences(base, next []float64) []float64 {
	diffs := make([]float64, len(base))
	for i := range diffs {
		diffs[i] = next[i] - base[i]
	}
	return diffs
}
