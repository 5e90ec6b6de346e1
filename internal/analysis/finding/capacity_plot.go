package finding

import (
	"cmp"
	"image/color"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/report/chart"
)

func (c *Capacity) plot() chart.Figure {
	goodput := chart.Row{Title: "Goodput, true answers/s", Y: chart.Axis{Format: format.Number}, Height: 190, Panels: make([]chart.Panel, 1)}
	latency := chart.Row{Title: "p99 latency", Y: chart.Axis{Log: true, Format: format.Seconds}, Height: 150, Panels: make([]chart.Panel, 1)}
	x := chart.Axis{Format: format.Number, Label: "Offered load at the traffic's peak, requests/s"}
	subtitle := "A dot is a run that passed, a cross one that failed; lines join the means."
	var column chart.Column
	var offered plotter.XYs
	for _, s := range c.Searches {
		s.trace(&goodput.Panels[0], func(p Probe) float64 { return p.Rate * orNaN(p.Availability) })
		s.trace(&latency.Panels[0], func(p Probe) float64 { return orNaN(p.P99) })
		for _, p := range s.Probes {
			if p.Outcome.Evidence() {
				offered = append(offered, plotter.XY{X: s.x(p.Level), Y: p.Rate})
			}
		}
		if s.Passes != nil {
			at := s.x(s.Passes.Level)
			column.Events = append(column.Events, chart.Span{From: at, Until: at, Label: s.legend() + ": " + s.answer(), Color: s.color()})
		}
		if s.Path != "" {
			x = chart.Axis{Format: func(v float64) string { return format.In(s.Unit, v) }, Label: s.Path}
			subtitle = s.Question + ". " + subtitle
		}
	}
	slices.SortFunc(offered, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
	goodput.Panels[0].Series = append(goodput.Panels[0].Series, chart.Series{Name: "offered", Color: chart.Grey, Style: chart.Dashed, Points: offered})
	if len(offered) > 0 && offered[0].X > 0 && offered[len(offered)-1].X > 30*offered[0].X {
		x.Log, goodput.Y.Log = true, c.Search(Setting) == nil
	}
	if z := c.DangerZone; z != nil {
		column.Events = append(column.Events, chart.Span{From: z.From, Until: z.Until, Label: "holds, but would not recover", Color: chart.Red})
		column.Phases = []chart.Span{{Until: z.From, Label: "Safe"}, {From: z.From, Until: z.Until, Label: "Danger zone"}}
		if c.Search(Warm).Limit == Service {
			column.Phases = append(column.Phases, chart.Span{From: z.Until, Until: math.MaxFloat64, Label: "Too much"})
		}
	}
	return chart.Figure{
		Title: c.title(), Subtitle: subtitle, Footer: c.footer(),
		Grids: []chart.Grid{{X: x, Columns: []chart.Column{column}, Rows: []chart.Row{goodput, latency}}},
	}
}

func (s Search) x(l Level) float64 {
	if s.Path != "" {
		return l.Value
	}
	return l.Rate
}

func (s Search) legend() string {
	return map[string]string{Drill: "with its faults", Warm: "warm cache", Recovery: "after losing the cache", Setting: "found"}[s.Name]
}

func (s Search) color() color.Color {
	return cmp.Or(map[string]color.Color{Drill: chart.Purple, Recovery: chart.Amber}[s.Name], color.Color(chart.Blue))
}

// trace adds a mark for each valid run, and a line through the mean at each level.
func (s Search) trace(panel *chart.Panel, value func(Probe) float64) {
	byLevel := map[float64][]float64{}
	for _, p := range s.Probes {
		point := plotter.XY{X: s.x(p.Level), Y: value(p)}
		if !p.Outcome.Evidence() || math.IsNaN(point.Y) {
			continue
		}
		byLevel[point.X] = append(byLevel[point.X], point.Y)
		mark := draw.GlyphStyle{Color: s.color(), Radius: 3, Shape: draw.CircleGlyph{}}
		if p.Outcome == Missed {
			mark.Shape = cross{}
		}
		panel.Extra = append(panel.Extra, &plotter.Scatter{XYs: plotter.XYs{point}, GlyphStyle: mark})
	}
	line := chart.Series{Color: s.color(), Style: chart.Thin}
	if s.Path == "" {
		line.Name = s.legend()
	}
	for _, x := range slices.Sorted(maps.Keys(byLevel)) {
		var sum float64
		for _, y := range byLevel[x] {
			sum += y
		}
		line.Points = append(line.Points, plotter.XY{X: x, Y: sum / float64(len(byLevel[x]))})
	}
	panel.Series = append(panel.Series, line)
}

// cross is bolder than gonum's, which is lost beside a dot.
type cross struct{}

func (cross) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	stroke, r := draw.LineStyle{Color: style.Color, Width: 1.5}, style.Radius
	c.StrokeLine2(stroke, at.X-r, at.Y-r, at.X+r, at.Y+r)
	c.StrokeLine2(stroke, at.X-r, at.Y+r, at.X+r, at.Y-r)
}

func orNaN(v *float64) float64 {
	if v == nil {
		return math.NaN()
	}
	return *v
}
