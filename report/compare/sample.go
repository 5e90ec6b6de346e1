package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/cachedrill/cachedrill/record"
)

const (
	// risk is the chance of a false alarm over all rows together, and also of
	// any one row passing with a change of twice its tolerance.
	risk     = 0.05
	minPairs = 3
)

// A sample is a gauge's values in the paired runs of one match.
type sample struct {
	gauge
	variant    string
	base, next []float64
	lopsided   bool // some runs have the figure and others do not
}

func (g gauge) sample(m match) sample {
	s, some := sample{gauge: g, variant: m.name()}, false
	for _, pair := range m.pairs {
		old, hasOld := g.of(pair[0])
		now, hasNow := g.of(pair[1])
		if hasOld && hasNow {
			s.base, s.next = append(s.base, old), append(s.next, now)
		}
		// A fault that only one side has is a declared change, not lost data.
		some = some || (hasOld || hasNow) && g.scope != Faults
	}
	s.lopsided = some && len(s.base) < len(m.pairs)
	return s
}

// costs replaces each run that a stall has put far beyond its side's median by
// the worst of the others. One such run would otherwise widen the interval until
// nothing could be told. A change in most runs moves the median, and stays.
func (g gauge) costs(values []float64) (costs []float64, stalls int) {
	for _, v := range values {
		costs = append(costs, g.cost(v))
	}
	limit := 2 * median(costs)
	worst := slices.Max(slices.DeleteFunc(slices.Clone(costs), func(c float64) bool { return c > limit }))
	for i, c := range costs {
		if c > limit && c < g.stallsUnder {
			costs[i] = worst
			stalls++
		}
	}
	return costs, stalls
}

// judge runs a paired t-test on the log ratios. Alpha is this row's share of the risk.
func (s sample) judge(tolerance, alpha float64) Row {
	row := Row{Variant: s.variant, Metric: s.metric, Scope: s.scope, Pairs: len(s.base), Tolerance: tolerance, Status: NoData}
	if s.lopsided {
		return row
	}
	var olds, news []float64
	olds, row.BaseStalls = s.costs(s.base)
	news, row.NewStalls = s.costs(s.next)
	ratios := make([]float64, len(olds))
	for i := range ratios {
		ratios[i] = math.Log(news[i] / olds[i])
	}
	mean, deviation := stat.MeanStdDev(ratios, nil)
	change := math.Expm1(mean)
	row.Base, row.New, row.Change, row.Status = new(median(s.base)), new(median(s.next)), &change, Unclear
	row.BaseRuns, row.NewRuns = s.base, s.next
	if row.Pairs < minPairs {
		return row
	}
	// Replaced runs make a side look steadier than it is. As for any winsorized
	// mean, each widens the error and costs a degree of freedom.
	n, kept := float64(row.Pairs), float64(row.Pairs-max(row.BaseStalls, row.NewStalls))
	t := distuv.StudentsT{Sigma: stat.StdErr(deviation, n) * n / kept, Nu: kept - 1}
	margin := func(risk float64) float64 { return t.Quantile(1 - risk) }
	// Any one row can raise an alarm, so the low end is corrected. A pass needs
	// every row, so the high end needs no correction.
	low, high := math.Expm1(mean-margin(alpha)), math.Expm1(min(mean+margin(risk), math.Log(math.MaxFloat32)))
	row.Low, row.High = &low, &high
	switch {
	case low > 0 && change > tolerance:
		row.Status = Worse
	case s.metric == record.Wrong && slices.Max(s.base) == 0 && slices.Max(s.next) > 0:
		row.Status = Worse // no noise makes a wrong answer
	case mean+margin(alpha) < 0 && -mean > math.Log1p(tolerance):
		row.Status = Better
	case change <= tolerance && high <= 2*tolerance:
		row.Status = Within
	case s.advisory && math.Expm1(slices.Min(ratios)) <= tolerance:
		row.Status = Noisy
	}
	return row
}
