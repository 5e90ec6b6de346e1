package report

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
)

// pictures begins with the timeline, which leads the page.
func (v *view) pictures() []picture {
	makers := []func() picture{v.timelinePicture, v.latencyPicture, v.databasePicture, v.hitRatioPicture}
	pictures := make([]picture, len(makers))
	record.ParallelFor(len(makers), func(i int) { pictures[i] = makers[i]() })
	return pictures
}

func (v *view) timelinePicture() picture {
	rows := append(v.diagnosisRows(), v.loadRow(80), v.outcomeRow(70))
	if v.anyCounted(record.Stale) {
		rows = append(rows, v.staleRow(60))
	}
	rows = append(rows, v.latencyRow(105, false), v.redisRow(95))
	if v.sharded() {
		rows = append(rows, v.shardRow(70))
	}
	rows = append(rows, v.databaseRow(105))
	if v.anyMeasured(record.DBBusyTime) {
		rows = append(rows, v.connectionRow(55))
	}
	const footer = "Outcomes and latency are drawn where a request was scheduled, so harm can show before its fault. " +
		"The rest is drawn where it happened."
	return v.picture("timeline", "what happened", footer, append(rows, v.cpuRow(55))...)
}

func (v *view) latencyPicture() picture {
	rows := []chart.Row{v.latencyRow(170, true)}
	if len(v.Streams) > 1 {
		rows = append(rows, v.streamLatencyRow(100))
	}
	p := v.picture("latency", "latency", "Timed from, and drawn at, the scheduled instant, so harm can show before its fault. Timeouts count at the timeout; errors show only in availability.",
		append(rows, v.availabilityRow(60))...)
	p.Grids = append(p.Grids, v.percentileCurves())
	return p
}

func (v *view) databasePicture() picture {
	rows := []chart.Row{v.databaseRow(240)}
	if v.anyMeasured(record.DBBusyTime) {
		rows = append(rows, v.connectionRow(70))
	}
	footer := "Asked for counts a query before it waits for a connection; shed ones were refused."
	if slices.ContainsFunc(v.Variants, func(variant record.Variant) bool { return variant.DBCapacity() > 0 }) {
		footer += " Capacity is modelled: connections ÷ query time."
	}
	if v.OwnService() {
		footer = v.sourceLines("db_queries", plotted{"asked for", record.DBDemand}, plotted{"run", record.DBQueries},
			plotted{"shed", record.DBShed}, plotted{"busy", record.DBBusyTime})
	}
	return v.picture("db-qps", "database load", footer, rows...)
}

func (v *view) hitRatioPicture() picture {
	footer := "A request's first lookup in each layer. A Redis error is not a hit."
	if v.OwnService() {
		footer = v.sourceLines("hit_ratio",
			plotted{"Redis", record.RedisHits}, plotted{"local cache", record.LocalHits})
	}
	return v.picture("hit-ratio", "cache hit ratio", footer, v.hitRatioRow(180), v.missRow(110))
}

// picture puts the variants side by side on the run's time axis.
func (v *view) picture(name, title, footer string, rows ...chart.Row) picture {
	grid := chart.Grid{X: chart.TimeAxis(v.Duration.Seconds()), Rows: rows}
	for _, variant := range v.variants {
		grid.Columns = append(grid.Columns, v.column(variant))
	}
	subtitle := v.setting() + " · intervals of " + format.Duration(v.Interval)
	if v.Duration > mostBins*v.Interval {
		subtitle += ", drawn by their extremes"
	}
	if v.Repeats > 1 {
		subtitle += " · other repeats faint"
	}
	return picture{name, chart.Figure{Title: v.Scenario + ": " + title, Subtitle: subtitle, Grids: []chart.Grid{grid}, Footer: footer}}
}

func (v *view) column(variant *variantView) chart.Column {
	tones := map[tone]color.Color{good: chart.Green, warning: chart.Amber, bad: chart.Red}
	c := chart.Column{Title: variant.Name, Tag: variant.headline(), Tone: tones[variant.tone()]}
	if len(variant.runs) > 1 {
		c.Tag = fmt.Sprintf("%s (repeat %d)", variant.shown.judged.Headline, variant.shown.Repeat)
	}
	for _, p := range v.Phases {
		c.Phases = append(c.Phases, chart.Span{From: p.From.Seconds(), Until: p.Until.Seconds(), Label: p.Name})
	}
	if variant.shown == nil {
		return c
	}
	for _, m := range variant.Marks {
		if m.At >= 0 && m.At < variant.shown.Length() {
			c.Events = append(c.Events, chart.Span{From: m.At.Seconds(), Until: m.At.Seconds(), Label: m.Label})
		}
	}
	for _, f := range variant.shown.Faults {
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

// percentileCurves has 1/(1-p) across, which gives each further nine equal room.
func (v *view) percentileCurves() chart.Grid {
	var panel chart.Panel
	longest := 100.0
	for i, variant := range v.variants {
		whole := variant.windows.all(0)
		latency := whole.Latency()
		if latency.IsZero() {
			continue
		}
		var points plotter.XYs
		var percentiles []float64
		last := min(float64(latency.Count()), 1e7)
		for x := 1.01; len(points) == 0 || points[len(points)-1].X < last; x = min(x*1.03, last) {
			points, percentiles = append(points, plotter.XY{X: x}), append(percentiles, 100-100/x)
		}
		percentiles[len(percentiles)-1] = 100
		for j, d := range latency.Percentiles(percentiles...) {
			points[j].Y = d.Seconds()
		}
		s := chart.Series{Name: fmt.Sprintf("%s (%s available)", format.Shorten(variant.Name, 24), format.Of(whole, record.Availability)), Color: chart.Nth(i), Points: points}
		if len(v.variants) == 2 && variant.tone() == warning {
			s.Color = chart.Red
		} else if len(v.variants) == 2 && v.variants[1-i].tone() == warning {
			s.Color = chart.Blue
		}
		panel.Series, longest = append(panel.Series, s), max(longest, last)
	}
	x := chart.Axis{Log: true, Exact: true, Min: 1, Max: longest, Ticks: []plot.Tick{{Value: 2, Label: "p50"}}}
	for nines := 1; nines <= 7; nines++ {
		x.Ticks = append(x.Ticks, plot.Tick{Value: math.Pow10(nines), Label: fmt.Sprintf("p%.*f", max(nines-2, 0), 100-100/math.Pow10(nines))})
	}
	return chart.Grid{X: x, Rows: []chart.Row{{Title: "Every percentile of the whole run (log)", Height: 170, Y: latencyAxis(), Panels: []chart.Panel{panel}}}}
}
