package report

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/parallel"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
	"github.com/cachedrill/cachedrill/report/document"
)

// A figure is a PNG file of its own, and a part of the page. Heights in this file are in points.
type figure struct {
	name string // of the file
	chart.Figure
}

var toneColors = map[document.Tone]color.Color{
	document.Good: chart.Green, document.Warning: chart.Amber, document.Bad: chart.Red,
}

// figures begins with the timeline, which leads the page.
func (v *view) figures() []figure {
	builders := []func() figure{v.timelineFigure, v.latencyFigure, v.databaseFigure, v.hitRatioFigure}
	figures := make([]figure, len(builders))
	parallel.For(len(builders), func(i int) { figures[i] = builders[i]() })
	return figures
}

func (v *view) timelineFigure() figure {
	rows := append(v.diagnosisRows(), v.loadRow(80), v.outcomeRow(70))
	if v.anyCounted(record.Stale) {
		rows = append(rows, v.staleRow(60))
	}
	rows = append(rows, v.latencyRow(105, false))
	if v.hasServerLatency() {
		rows = append(rows, v.serverLatencyRow(80))
	}
	rows = append(rows, v.redisRow(95))
	if v.anySharded() {
		rows = append(rows, v.shardRow(70))
	}
	rows = append(rows, v.databaseRow(105))
	if v.showsConnections() {
		rows = append(rows, v.connectionRow(55))
	}
	if v.anyMeasured(record.DBCPU) {
		rows = append(rows, v.databaseCPURow(55))
	}
	const footer = "Outcomes and latency are drawn where a request was scheduled, so harm can show before its fault. " +
		"The rest is drawn where it happened."
	return v.timeFigure("timeline", "what happened", footer, append(rows, v.cpuRow(55))...)
}

func (v *view) latencyFigure() figure {
	rows := []chart.Row{v.latencyRow(170, true)}
	if len(v.Streams) > 1 {
		rows = append(rows, v.streamLatencyRow(100))
	}
	const footer = "Timed from, and drawn at, the scheduled instant, so harm can show before its fault. " +
		"Timeouts count at the timeout; errors show only in availability."
	f := v.timeFigure("latency", "latency", footer, append(rows, v.availabilityRow(60))...)
	f.Grids = append(f.Grids, v.percentileGrid())
	return f
}

func (v *view) databaseFigure() figure {
	rows := []chart.Row{v.databaseRow(240)}
	if v.showsConnections() {
		rows = append(rows, v.connectionRow(70))
	}
	if v.anyMeasured(record.DBCPU) {
		rows = append(rows, v.databaseCPURow(70))
	}
	if v.anyMeasured(record.DBCores) {
		rows = append(rows, v.databaseCoresRow(70))
	}
	footer := "Asked for counts a query before it waits for a connection; shed ones were refused."
	if slices.ContainsFunc(v.Variants, func(variant record.Variant) bool { return variant.DBCapacity() > 0 }) {
		footer += " Capacity is modelled: connections ÷ query time."
		if v.anyMeasured(record.DBCores) {
			footer += "\nBusy connections show how full the model is; the real server's CPU does not."
		}
	}
	if !v.Environment.HasBuiltInCounters() {
		entries := []legendEntry{{"asked for", record.DBDemand}, {"run", record.DBQueries}}
		if v.showsNotFound() {
			entries = append(entries, legendEntry{"found no row", record.DBNotFound})
		}
		entries = append(entries, legendEntry{"shed", record.DBShed}, legendEntry{"busy", record.DBBusyTime})
		footer = v.sourcesFooter("db_queries", entries)
	}
	return v.timeFigure("db-qps", "database load", footer, rows...)
}

func (v *view) hitRatioFigure() figure {
	footer := "A request's first lookup in each layer. A Redis error is not a hit."
	if !v.Environment.HasBuiltInCounters() {
		footer = v.sourcesFooter("hit_ratio", []legendEntry{{"Redis", record.RedisHits}, {"local cache", record.LocalHits}})
	}
	return v.timeFigure("hit-ratio", "cache hit ratio", footer, v.hitRatioRow(180), v.missRow(110))
}

// timeFigure puts the variants side by side on the run's time axis.
func (v *view) timeFigure(name, title, footer string, rows ...chart.Row) figure {
	grid := chart.Grid{X: chart.TimeAxis(v.Duration.Seconds()), Rows: rows}
	for _, variant := range v.variants {
		grid.Columns = append(grid.Columns, v.chartColumn(variant))
	}
	subtitle := v.conditionsLine() + " · intervals of " + format.Duration(v.Interval)
	if v.Duration > maxBins*v.Interval {
		subtitle += ", drawn by their extremes"
	}
	if v.Repeats > 1 {
		subtitle += " · other repeats faint"
	}
	title = v.Scenario + ": " + title
	return figure{name, chart.Figure{Title: title, Subtitle: subtitle, Grids: []chart.Grid{grid}, Footer: footer}}
}

// chartColumn heads a variant's panels with its verdict, the phases, and what happened in its deciding run.
func (v *view) chartColumn(variant *variantView) chart.Column {
	headline, run := variant.headline(), variant.deciding
	c := chart.Column{Title: variant.Name, Tag: headline.Text, TagColor: toneColors[headline.Tone]}
	if len(variant.runs) > 1 {
		c.Tag = fmt.Sprintf("%s (repeat %d)", run.judged.Headline, run.Repeat)
	}
	for _, p := range v.Phases {
		c.Phases = append(c.Phases, chart.Span{From: p.From.Seconds(), Until: p.Until.Seconds(), Label: p.Name})
	}
	if run == nil {
		return c
	}
	for _, m := range variant.Marks {
		if m.At >= 0 && m.At < run.Length() {
			c.Events = append(c.Events, chart.Span{From: m.At.Seconds(), Until: m.At.Seconds(), Label: m.Label})
		}
	}
	for _, f := range run.Faults {
		event := chart.Span{From: f.At.Seconds(), Until: f.Until.Seconds(), Label: faultName(f), Color: chart.Red}
		if f.Kind == "enable" {
			event.Color = chart.Green
		}
		if f.Error != "" {
			event.Label += " (failed)"
		}
		if f.InForce {
			event.Label += " (not lifted)"
		}
		c.Events = append(c.Events, event)
	}
	return c
}

// maxNines ends the percentile curves at p99.99999.
const maxNines = 7

// percentileGrid has a curve for each variant. Its X is 1/(1-p) on a log axis, so each further nine has equal room.
func (v *view) percentileGrid() chart.Grid {
	x := chart.Axis{Log: true, Exact: true, Min: 1, Max: 100, Ticks: []plot.Tick{{Value: 2, Label: "p50"}}}
	for nines := 1; nines <= maxNines; nines++ {
		label := fmt.Sprintf("p%.*f", max(nines-2, 0), 100-100/math.Pow10(nines))
		x.Ticks = append(x.Ticks, plot.Tick{Value: math.Pow10(nines), Label: label})
	}
	var panel chart.Panel
	for i, variant := range v.variants {
		whole := variant.windows.whole()
		if whole.Latency().IsZero() {
			continue
		}
		points := percentileCurve(whole.Latency())
		name := fmt.Sprintf("%s (%s available)", format.Shorten(variant.Name, 24), format.Of(whole, record.Availability))
		panel.Series = append(panel.Series, chart.Series{Name: name, Color: v.variantColor(i), Points: points})
		x.Max = max(x.Max, points[len(points)-1].X)
	}
	const title = "Every percentile of the whole run (log)"
	row := chart.Row{Title: title, Height: 170, Y: latencyAxis(), Panels: []chart.Panel{panel}}
	return chart.Grid{X: x, Rows: []chart.Row{row}}
}

// percentileCurve goes as far as there are samples to tell, and ends with the slowest of them.
func percentileCurve(latency record.Histogram) plotter.XYs {
	const firstX, stepRatio = 1.01, 1.03
	lastX := min(float64(latency.Count()), math.Pow10(maxNines))
	var points plotter.XYs
	var percentiles []float64
	for x := firstX; x < lastX; x *= stepRatio {
		points = append(points, plotter.XY{X: x})
		percentiles = append(percentiles, 100-100/x)
	}
	points = append(points, plotter.XY{X: max(lastX, firstX)})
	for i, d := range latency.Percentiles(append(percentiles, 100)...) {
		points[i].Y = d.Seconds()
	}
	return points
}

// variantColor makes the harmed one of two variants red, and the other blue.
func (v *view) variantColor(i int) color.Color {
	isHarmed := func(i int) bool { return v.variants[i].headline().Tone == document.Warning }
	switch {
	case len(v.variants) == 2 && isHarmed(i):
		return chart.Red
	case len(v.variants) == 2 && isHarmed(1-i):
		return chart.Blue
	}
	return chart.PaletteColor(i)
}
