package studyreport

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/report/chart"
)

// Sizes in points.
const (
	barRowHeight  = 21
	barHalfHeight = 9
	barMargin     = 1.5
)

var outcomeColors = map[finding.Outcome]color.Color{
	finding.Met: chart.Green, finding.Missed: chart.Red, finding.Unsteady: chart.Amber, finding.Invalid: chart.Silver,
}

// ablationPlot is a table with a bar behind each figure. Each column is one unit of the X axis, and the first
// holds the outcome.
func ablationPlot(a *finding.Ablation, title string) chart.Figure {
	column := chart.Column{Phases: []chart.Span{{Until: 1, Label: "Expectations"}}}
	width, benefitsEnd := 1.0, 1.0
	for _, m := range measurements(a, finding.Figures{}) {
		column.Phases = append(column.Phases, chart.Span{From: width, Until: width + 1, Label: m.title})
		width++
		if !m.isCost {
			benefitsEnd = width
		}
	}
	column.Events = []chart.Span{
		{From: 1, Until: benefitsEnd, Label: "What it buys", Color: chart.Blue},
		{From: benefitsEnd, Until: width, Label: "What it costs", Color: chart.Amber},
	}
	x := chart.Axis{Max: width, Exact: true, Ticks: []plot.Tick{}, Label: "Shorter bars are better. " + trialCaption(a)}
	grid := chart.Grid{X: x, Columns: []chart.Column{column}}
	highest := highestValues(a)
	for _, group := range trialGroups(a) {
		y := chart.Axis{Max: float64(len(group.rows)), Exact: true}
		for i, row := range group.rows {
			y.Ticks = append(y.Ticks, plot.Tick{Value: y.Max - float64(i) - 0.5, Label: row.label})
		}
		panels := []chart.Panel{{Extra: []plot.Plotter{barTable{a, group.rows, highest}}}}
		grid.Rows = append(grid.Rows, chart.Row{Title: group.title, Y: y, Height: barRowHeight * y.Max, Panels: panels})
	}
	return chart.Figure{Title: title, Subtitle: ablationHeadline(a), Grids: []chart.Grid{grid}, Footer: footer(a.Study)}
}

// highestValues gives the value of a full bar, by the title of its column.
func highestValues(a *finding.Ablation) map[string]float64 {
	highest := map[string]float64{}
	for _, group := range trialGroups(a) {
		for _, row := range group.rows {
			for _, m := range measurements(a, row.Figures) {
				if m.value != nil {
					highest[m.title] = max(highest[m.title], *m.value)
				}
			}
		}
	}
	return highest
}

// A barTable is a plot.Plotter that draws the rows of one group.
type barTable struct {
	ablation *finding.Ablation
	rows     []trialRow
	highest  map[string]float64
}

func (b barTable) Plot(c draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&c)
	box := func(fill color.Color, left, bottom, right, top vg.Length) {
		c.FillPolygon(fill, []vg.Point{{X: left, Y: bottom}, {X: right, Y: bottom}, {X: right, Y: top}, {X: left, Y: top}})
	}
	box(color.White, c.Min.X-1, c.Min.Y-1, c.Max.X+1, c.Max.Y+1) // the grid would strike through the figures
	style := text.Style{
		Color: chart.Ink, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: 10.5},
		YAlign: draw.YCenter, Handler: plot.DefaultTextHandler,
	}
	for i, row := range b.rows {
		middle := toY(float64(len(b.rows)-i) - 0.5)
		bottom, top := middle-barHalfHeight, middle+barHalfHeight
		cell := func(column int, fill color.Color, share float64, label string) {
			left, right := toX(float64(column))+barMargin, toX(float64(column+1))-barMargin
			box(chart.Tint(chart.Silver, 0.12), left, bottom, right, top)
			box(chart.Tint(fill, 0.45), left, bottom, left+(right-left)*vg.Length(share), top)
			c.FillText(style, vg.Point{X: left + 4, Y: middle + 1}, label)
		}
		cell(0, outcomeColors[row.Outcome], 1, string(row.Outcome))
		for j, m := range measurements(b.ablation, row.Figures) {
			fill, share := chart.Blue, 0.0
			if m.isCost {
				fill = chart.Orange
			}
			if m.value != nil && *m.value > 0 {
				share = *m.value / b.highest[m.title]
			}
			cell(j+1, fill, share, m.text)
		}
	}
}
