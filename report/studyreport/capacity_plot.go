package studyreport

import (
	"cmp"
	"image/color"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/report/chart"
)

// maxLinearRatio is the widest ratio of the highest level to the lowest that is drawn on a linear axis.
const maxLinearRatio = 30

var searchStyles = map[string]struct {
	legend string
	color  color.Color
}{
	finding.Drill:    {"with its faults", chart.Purple},
	finding.Warm:     {"warm cache", chart.Blue},
	finding.Recovery: {"after losing the cache", chart.Amber},
	finding.Setting:  {"found", chart.Blue},
}

// capacityPlot draws goodput and latency against the load or the setting.
func capacityPlot(c *finding.Capacity, title string) chart.Figure {
	x := chart.Axis{Format: format.Number, Label: "Offered load at the traffic's peak, requests/s"}
	subtitle := "A dot is a run that passed, a cross one that failed; lines join the means."
	var goodput, latency chart.Panel
	var column chart.Column
	var offered plotter.XYs
	var warning string
	for _, s := range c.Searches {
		addSearch(&goodput, s, func(p finding.Probe) float64 { return p.Rate * orNaN(p.Availability) })
		addSearch(&latency, s, func(p finding.Probe) float64 { return orNaN(p.P99) })
		for _, p := range s.Probes {
			if p.Outcome.Evidence() {
				offered = append(offered, plotter.XY{X: levelX(s, p.Level), Y: p.Rate})
			}
		}
		if s.Passes != nil {
			at, style := levelX(s, s.Passes.Level), searchStyles[s.Name]
			label := style.legend + ": " + answer(s)
			column.Events = append(column.Events, chart.Span{From: at, Until: at, Label: label, Color: style.color})
		}
		if s.VariesSetting() {
			x = chart.Axis{Format: func(v float64) string { return format.In(s.Unit, v) }, Label: s.Path}
			subtitle = s.Question + ". " + subtitle
		}
		if s.Warning != "" {
			warning = "Warning: " + strings.ReplaceAll(s.Warning, ". ", ".\n") + "\n" // a line that is too long is cut
		}
	}
	addDangerZone(&column, c)
	slices.SortFunc(offered, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
	offeredLine := chart.Series{Name: "offered", Color: chart.Grey, Style: chart.Dashed, Points: offered}
	goodput.Series = append(goodput.Series, offeredLine)

	x.Log = len(offered) > 0 && offered[0].X > 0 && offered[len(offered)-1].X > maxLinearRatio*offered[0].X
	rateAxis := chart.Axis{Log: x.Log && c.Search(finding.Setting) == nil, Format: format.Number}
	latencyAxis := chart.Axis{Log: true, Format: format.Seconds}
	grid := chart.Grid{X: x, Columns: []chart.Column{column}, Rows: []chart.Row{
		{Title: "Goodput, true answers/s", Y: rateAxis, Height: 190, Panels: []chart.Panel{goodput}},
		{Title: "p99 latency", Y: latencyAxis, Height: 150, Panels: []chart.Panel{latency}},
	}}
	return chart.Figure{Title: title, Subtitle: subtitle, Grids: []chart.Grid{grid}, Footer: warning + footer(c.Study)}
}

func addDangerZone(column *chart.Column, c *finding.Capacity) {
	zone := c.DangerZone
	if zone == nil {
		return
	}
	column.Events = append(column.Events,
		chart.Span{From: zone.From, Until: zone.Until, Label: "holds, but would not recover", Color: chart.Red})
	column.Phases = []chart.Span{
		{Until: zone.From, Label: "Safe"},
		{From: zone.From, Until: zone.Until, Label: "Danger zone"},
	}
	if c.Search(finding.Warm).Limit == finding.Service {
		column.Phases = append(column.Phases, chart.Span{From: zone.Until, Until: math.MaxFloat64, Label: "Too much"})
	}
}

func levelX(s finding.Search, l finding.Level) float64 {
	if s.VariesSetting() {
		return l.Value
	}
	return l.Rate
}

// addSearch adds a mark for each valid run, and a line through the mean at each level.
func addSearch(panel *chart.Panel, s finding.Search, value func(finding.Probe) float64) {
	style := searchStyles[s.Name]
	byLevel := map[float64][]float64{}
	for _, p := range s.Probes {
		point := plotter.XY{X: levelX(s, p.Level), Y: value(p)}
		if !p.Outcome.Evidence() || math.IsNaN(point.Y) {
			continue
		}
		byLevel[point.X] = append(byLevel[point.X], point.Y)
		mark := draw.GlyphStyle{Color: style.color, Radius: 3, Shape: draw.CircleGlyph{}}
		if p.Outcome == finding.Missed {
			mark.Shape = cross{}
		}
		panel.Extra = append(panel.Extra, &plotter.Scatter{XYs: plotter.XYs{point}, GlyphStyle: mark})
	}
	line := chart.Series{Color: style.color, Style: chart.Thin}
	if !s.VariesSetting() {
		line.Name = style.legend
	}
	for _, x := range slices.Sorted(maps.Keys(byLevel)) {
		line.Points = append(line.Points, plotter.XY{X: x, Y: stat.Mean(byLevel[x], nil)})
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
