package finding

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/cachedrill/cachedrill/report/chart"
)

// plot is a table with a bar behind each figure. Column 0 holds the outcome.
func (a *Ablation) plot() chart.Figure {
	all, groups := a.measures(), a.groups()
	column := chart.Column{Phases: []chart.Span{{Until: 1, Label: "Expectations"}}}
	longest := make([]float64, len(all))
	buys := 1.0
	for i, m := range all {
		column.Phases = append(column.Phases, chart.Span{From: float64(i + 1), Until: float64(i + 2), Label: m.title})
		if !m.cost {
			buys++
		}
		for _, g := range groups {
			for _, r := range g.rows {
				if v := m.of(r.Figures); v != nil {
					longest[i] = max(longest[i], *v)
				}
			}
		}
	}
	width := float64(len(all) + 1)
	column.Events = []chart.Span{
		{From: 1, Until: buys, Label: "What it buys", Color: chart.Blue}, {From: buys, Until: width, Label: "What it costs", Color: chart.Amber},
	}
	grid := chart.Grid{X: chart.Axis{Max: width, Exact: true, Ticks: []plot.Tick{}, Label: "Shorter bars are better. " + a.caption()}, Columns: []chart.Column{column}}
	for _, g := range groups {
		y := chart.Axis{Max: float64(len(g.rows)), Exact: true}
		for i, r := range g.rows {
			y.Ticks = append(y.Ticks, plot.Tick{Value: y.Max - float64(i) - 0.5, Label: r.label})
		}
		grid.Rows = append(grid.Rows, chart.Row{
			Title: g.title, Y: y, Height: 21 * y.Max, Panels: []chart.Panel{{Extra: []plot.Plotter{bars{all, g.rows, longest}}}},
		})
	}
	return chart.Figure{
		Title: a.title(), Subtitle: a.headline(),
		Grids: []chart.Grid{grid}, Footer: a.footer(),
	}
}

// bars draws rows of figures, each against the longest of its measure.
type bars struct {
	measures []measure
	rows     []row
	longest  []float64
}

func (b bars) Plot(c draw.Canvas, p *plot.Plot) {
	across, up := p.Transforms(&c)
	box := func(fill color.Color, left, bottom, right, top vg.Length) {
		c.FillPolygon(fill, []vg.Point{{X: left, Y: bottom}, {X: right, Y: bottom}, {X: right, Y: top}, {X: left, Y: top}})
	}
	box(color.White, c.Min.X-1, c.Min.Y-1, c.Max.X+1, c.Max.Y+1) // the grid would strike through the figures
	style := text.Style{
		Color: chart.Ink, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: 10.5},
		YAlign: draw.YCenter, Handler: plot.DefaultTextHandler,
	}
	for i, r := range b.rows {
		middle := up(float64(len(b.rows)-i) - 0.5)
		cell := func(column int, fill color.Color, share float64, label string) {
			left, right := across(float64(column))+1.5, across(float64(column+1))-1.5
			box(chart.Tint(chart.Silver, 0.12), left, middle-9, right, middle+9)
			box(chart.Tint(fill, 0.45), left, middle-9, left+(right-left)*vg.Length(share), middle+9)
			c.FillText(style, vg.Point{X: left + 4, Y: middle + 1}, label)
		}
		colors := map[Outcome]color.Color{Met: chart.Green, Missed: chart.Red, Unsteady: chart.Amber, Invalid: chart.Silver}
		cell(0, colors[r.Outcome], 1, string(r.Outcome))
		for j, m := range b.measures {
			fill, share, v := chart.Blue, 0.0, m.of(r.Figures)
			if m.cost {
				fill = chart.Orange
			}
			if v != nil && *v > 0 {
				share = *v / b.longest[j]
			}
			cell(j+1, fill, share, m.text(r.Figures))
		}
	}
}
