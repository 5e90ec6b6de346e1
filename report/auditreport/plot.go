package auditreport

import (
	"image/color"

	"gonum.org/v1/plot/plotter"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/report/chart"
)

// The size of a plot in points. At this width its text can still be read on a phone.
const plotWidth, panelHeight = 420, 120

// The colours of the series that show a failure, and of those that are for comparison.
var (
	harmfulColors  = []color.Color{chart.Red, chart.Orange, chart.Purple}
	harmlessColors = []color.Color{chart.Blue, chart.Green, chart.Sky}
)

func figure(p finding.Plot) chart.Figure {
	x, y := axis(p.X), axis(p.Y)
	x.Label = p.XLabel

	column := chart.Column{Title: p.Title} // beside a row's title, the legend would have no room
	for _, e := range p.Events {
		column.Events = append(column.Events, chart.Span{From: e.From, Until: e.Until, Label: e.Label})
		x.Min, x.Max = min(x.Min, e.From), max(x.Max, e.Until) // an axis widens only to its points
	}
	var panel chart.Panel
	drawn := map[bool]int{} // the series so far, by whether they are harmful
	for _, s := range p.Series {
		colors := harmlessColors
		if s.Harmful {
			colors = harmfulColors
		}
		panel.Series = append(panel.Series, series(s, colors[drawn[s.Harmful]%len(colors)]))
		drawn[s.Harmful]++
	}
	row := chart.Row{Y: y, Height: panelHeight, Panels: []chart.Panel{panel}}
	grid := chart.Grid{X: x, Columns: []chart.Column{column}, Rows: []chart.Row{row}}
	return chart.Figure{Width: plotWidth, Grids: []chart.Grid{grid}}
}

func axis(unit finding.PlotUnit) chart.Axis {
	if unit == finding.InSeconds {
		return chart.Axis{Format: format.Seconds}
	}
	const leastForWholeTicks = 4
	return chart.Axis{Format: format.Number, Max: leastForWholeTicks}
}

func series(s finding.Series, c color.Color) chart.Series {
	drawn := chart.Series{Name: s.Name, Color: c, Style: chart.Dots}
	switch {
	case s.Steps && s.Harmful:
		drawn.Style = chart.Line
	case s.Steps:
		drawn.Style = chart.Broad // the harm often has the very same values
	}
	for i, point := range s.Points {
		if s.Steps && i > 0 {
			drawn.Points = append(drawn.Points, plotter.XY{X: point.X, Y: s.Points[i-1].Y})
		}
		drawn.Points = append(drawn.Points, plotter.XY(point))
	}
	return drawn
}
