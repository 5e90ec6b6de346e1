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
	return winsorizedLowerBound(base, next, 0, alpha)
}

// winsorizedLowerBound is lowerBound when so many of a side's runs were lowered to the worst of its others.
func winsorizedLowerBound(base, next []float64, capped int, alpha float64) float64 {
	baseMean, nextMean := stat.Mean(base, nil), stat.Mean(next, nil)
	if baseMean == 0 || nextMean == 0 {
		return nextMean - baseMean - winsorizedMargin(pairDifferences(base, next), capped, alpha)
	}
	relative := make([]float64, len(base))
	for i := range relative {
		relative[i] = next[i]/nextMean - base[i]/baseMean
	}
	return nextMean*math.Exp(-winsorizedMargin(relative, capped, alpha)) - baseMean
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
func margin(values []float64, alpha float64) float64 { return winsorizedMargin(values, 0, alpha) }

// winsorizedMargin is margin for values that look steadier than they are, because some were
// capped. Each of those widens the error and costs a degree of freedom (Tukey and McLaughlin).
func winsorizedMargin(values []float64, capped int, alpha float64) float64 {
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
