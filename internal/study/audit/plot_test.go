package audit

import (
	"slices"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

func TestARunningCountStepsUpInOrderAndGoesOnToTheEnd(t *testing.T) {
	began := time.Unix(1e9, 0)
	at := func(s float64) time.Time { return began.Add(seconds(s)) }
	plot := newTimePlot("Queries", finding.InCounts, began)
	plot.addRunningCount("Some", true, []time.Time{at(2), at(-1), at(1)}, at(5))
	plot.addRunningCount("None", false, nil, at(5))
	plot.addLatencies("No dots", false, nil)
	if len(plot.Series) != 2 {
		t.Fatalf("the series are %+v", plot.Series)
	}

	some, none := plot.Series[0].Points, plot.Series[1].Points
	steps := []finding.PlotPoint{{}, {X: 0, Y: 1}, {X: 1, Y: 2}, {X: 2, Y: 3}}
	if len(some) != 5 || !slices.Equal(some[:4], steps) || some[4].X < 5 || some[4].Y != 3 {
		t.Errorf("three instants give %v", some)
	}
	if len(none) != 2 || none[1].X < 5 || none[1].Y != 0 {
		t.Errorf("no instants give %v", none)
	}
}

func TestALongSeriesIsThinnedAndKeepsItsEnds(t *testing.T) {
	for _, n := range []int{1, maxPoints, maxPoints + 1, 10_000} {
		points := make([]finding.PlotPoint, n)
		for i := range points {
			points[i].X = float64(i)
		}
		plot := newTimePlot("Reads", finding.InSeconds, time.Time{})
		plot.addSeries(finding.Series{Points: points})
		kept := slices.Compact(slices.Clone(plot.Series[0].Points))
		if len(kept) != min(n, maxPoints) || kept[0] != points[0] || kept[len(kept)-1] != points[n-1] {
			t.Errorf("of %d points it keeps %d, from %v to %v", n, len(kept), kept[0], kept[len(kept)-1])
		}
	}
}
