package report

import (
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
)

// A seriesFunc gives what is drawn in a variant's panel.
type seriesFunc func(*variantView) []chart.Series

// chartRow gives each variant a panel of one quantity.
func (v *view) chartRow(title string, height float64, y chart.Axis, series seriesFunc) chart.Row {
	row := chart.Row{Title: title, Height: height, Y: y}
	for _, variant := range v.variants {
		row.Panels = append(row.Panels, chart.Panel{Series: series(variant)})
	}
	return row
}

func (v *view) lineRow(title string, height float64, y chart.Axis, layers ...layer) chart.Row {
	return v.chartRow(title, height, y, func(variant *variantView) []chart.Series { return lines(variant, layers...) })
}

func percentAxis() chart.Axis { return chart.Axis{Max: 1, Exact: true, Format: format.Percent} }
func numberAxis() chart.Axis  { return chart.Axis{Format: format.Number} }
func rateAxis() chart.Axis    { return chart.Axis{Log: true, Format: format.Number} }
func latencyAxis() chart.Axis { return chart.Axis{Log: true, Format: format.Seconds} }

func (v *view) loadRow(height float64) chart.Row {
	var layers []layer
	for i, name := range v.Streams {
		fill := chart.Tint(chart.PaletteColor(i), 0.45)
		layers = append(layers, layer{name: name, color: fill, read: readStream(i, record.Offered)})
	}
	return v.chartRow("Load, requests/s", height, numberAxis(), func(variant *variantView) []chart.Series {
		answers := lines(variant, layer{"answers arriving", chart.Ink, chart.Thin, readMetric(record.Completed)})
		return append(stack(variant, readMetric(record.Offered), layers...), answers...)
	})
}

func (v *view) staleRow(height float64) chart.Row {
	return v.lineRow("Stale answers, of all requests", height, chart.Axis{Format: format.Percent},
		layer{"", chart.Purple, chart.Line, readShare(record.Stale)})
}

func (v *view) shardRow(height float64) chart.Row {
	return v.lineRow("Redis commands/s", height, numberAxis(),
		layer{"all nodes", chart.Grey, chart.Broad, readMetric(record.RedisCommands)},
		layer{"busiest node", chart.Red, chart.Line, readMetric(record.RedisBusiest)})
}

func (v *view) outcomeRow(height float64) chart.Row {
	const title = "Outcomes, at each request's scheduled instant"
	worstFirst := readMetric(record.Availability).subtractedFrom(0)
	return v.chartRow(title, height, percentAxis(), func(variant *variantView) []chart.Series {
		return stack(variant, worstFirst,
			layer{name: "ok", color: chart.Tint(chart.Green, 0.55), read: readShare(record.OK)},
			layer{name: v.notFoundName(), color: chart.Tint(chart.Green, 0.25), read: readShare(record.NotFound)},
			layer{name: "degraded", color: chart.Orange, read: readShare(record.Degraded)},
			layer{name: "wrong", color: chart.Purple, read: readShare(record.Wrong)},
			layer{name: "failed", color: chart.Red, read: readShare(record.Failed)},
			layer{name: "timed out", color: chart.Tint(chart.Red, 0.6), read: readShare(record.TimedOut)},
			layer{name: "unsent", color: chart.Grey, read: readShare(record.Unsent)},
			layer{name: "unfinished", color: chart.Silver, read: readShare(record.Unfinished)})
	})
}

func (v *view) latencyRow(height float64, detailed bool) chart.Row {
	layers := []layer{
		{"p50", chart.Blue, chart.Line, readMetric("p50")},
		{"p99", chart.Red, chart.Line, readMetric("p99")},
	}
	if detailed {
		layers = slices.Insert(layers, 1, layer{"p90", chart.Sky, chart.Thin, readMetric("p90")})
		layers = append(layers, layer{"p99.9", chart.Orange, chart.Thin, readMetric("p99.9")},
			layer{"max", chart.Silver, chart.Thin, readMetric(record.Max)})
	}
	return v.chartRow("Latency (log)", height, latencyAxis(), func(variant *variantView) []chart.Series {
		return append(lines(variant, layers...), v.limitLine("timeout", v.Timeout.Seconds())...)
	})
}

func (v *view) streamLatencyRow(height float64) chart.Row {
	var layers []layer
	for i, name := range v.Streams {
		layers = append(layers, layer{name, chart.PaletteColor(i), chart.Thin, readStream(i, "p99")})
	}
	return v.lineRow("p99 of each stream (log)", height, latencyAxis(), layers...)
}

func (v *view) hasServerLatency() bool {
	return v.anyMeasured(record.RedisLatency) || v.anyMeasured(record.DBLatency)
}

func (v *view) serverLatencyRow(height float64) chart.Row {
	return v.lineRow("Servers' mean latency (log)", height, latencyAxis(),
		layer{"Redis", chart.Orange, chart.Line, readMetric(record.RedisLatency)},
		layer{"database", chart.Purple, chart.Line, readMetric(record.DBLatency)})
}

func (v *view) availabilityRow(height float64) chart.Row {
	return v.lineRow("Availability", height, percentAxis(),
		layer{"", chart.Green, chart.Line, readMetric(record.Availability)})
}

func (v *view) redisRow(height float64) chart.Row {
	return v.chartRow("Redis, per second (log)", height, rateAxis(), func(variant *variantView) []chart.Series {
		return slices.Concat(
			counterLines(variant, record.RedisCommands,
				layer{"commands", chart.Grey, chart.Broad, readMetric(record.RedisCommands)}),
			counterLines(variant, record.RedisHits,
				layer{"hits", chart.Blue, chart.Line, readMetric(record.RedisHits).positive()}),
			counterLines(variant, record.RedisMisses,
				layer{"misses", chart.Orange, chart.Line, smoothed(record.RedisMisses).positive()}),
			lines(variant, layer{"errors", chart.Red, chart.Line, readMetric(record.RedisErrors).positive()}))
	})
}

func (v *view) databaseRow(height float64) chart.Row {
	return v.chartRow("Database, queries/s (log)", height, rateAxis(), func(variant *variantView) []chart.Series {
		return slices.Concat(
			counterLines(variant, record.DBDemand, layer{"asked for", chart.Red, chart.Line, smoothed(record.DBDemand)}),
			counterLines(variant, record.DBQueries, layer{"run", chart.Blue, chart.Broad, smoothed(record.DBQueries)}),
			lines(variant, layer{"found no row", chart.Orange, chart.Thin, v.notFoundOnWire()}),
			lines(variant, layer{"shed", chart.Purple, chart.Line, readMetric(record.DBShed).positive()}),
			v.limitLine("capacity", variant.DBCapacity()))
	})
}

// notFoundOnWire reads nothing from the reference service, whose outcomes already show its absent keys.
func (v *view) notFoundOnWire() reading {
	return func(run *runView, i int) (float64, bool) {
		value, ok := smoothed(record.DBNotFound).positive()(run, i)
		return value, ok && run.Wire.Database != nil
	}
}

// showsNotFound reports whether notFoundOnWire has anything to draw.
func (v *view) showsNotFound() bool {
	hasAny := func(run *runView) bool {
		return run.Wire.Database != nil && record.NewWindow(run.Intervals).Count(record.DBNotFound) > 0
	}
	return slices.ContainsFunc(v.variants, func(variant *variantView) bool {
		return slices.ContainsFunc(variant.runs, hasAny)
	})
}

// showsConnections reports whether any variant's busy connections can be drawn. A query's time is counted
// as it ends, and on a database that is out of CPU that may be many intervals after it began.
func (v *view) showsConnections() bool {
	hasNoAllowance := func(variant record.Variant) bool { return variant.DBCPU == 0 }
	return v.anyMeasured(record.DBBusyTime) && slices.ContainsFunc(v.Variants, hasNoAllowance)
}

func (v *view) connectionRow(height float64) chart.Row {
	return v.chartRow("Database connections", height, numberAxis(), func(variant *variantView) []chart.Series {
		if variant.DBCPU > 0 {
			return nil // see showsConnections
		}
		// A query's time is counted as it ends, so those under way are the ones that end within a query time.
		held := func(run *runView, i int) (float64, bool) {
			in := run.Intervals[i]
			ending := run.Between(in.From, in.From+max(in.Length, variant.DBQueryTime))
			micros, ok := record.NewWindow(ending).Value(record.DBBusyTime)
			if variant.DBConnections > 0 {
				return min(micros/1e6, float64(variant.DBConnections)), ok
			}
			return micros / 1e6, ok
		}
		busy := lines(variant, layer{"busy", chart.Blue, chart.Line, held})
		return append(busy, v.limitLine("all", float64(variant.DBConnections))...)
	})
}

// databaseCPURow is for variants whose database has an allowance. The axis is fixed, so that full looks full.
func (v *view) databaseCPURow(height float64) chart.Row {
	return v.lineRow("Database CPU, of its allowance", height, percentAxis(),
		layer{"", chart.Purple, chart.Line, readMetric(record.DBCPU)})
}

// databaseCoresRow shows the real server. Behind the model that does little, however full the model is.
func (v *view) databaseCoresRow(height float64) chart.Row {
	return v.chartRow("Database server's CPU, cores", height, numberAxis(), func(variant *variantView) []chart.Series {
		return lines(variant, databaseCoresLayer(variant, "used"),
			layer{"allowed", chart.Ink, chart.Dashed, readMetric(record.DBCPULimit)})
	})
}

func databaseCoresLayer(variant *variantView, name string) layer {
	if variant.DBCapacity() > 0 {
		name = "real database, not the model"
	}
	return layer{name, chart.Purple, chart.Line, readMetric(record.DBCores)}
}

func (v *view) cpuRow(height float64) chart.Row {
	harness, service := "generator", "service"
	if v.Environment.InProcess() {
		harness = "generator and service"
	}
	if !v.Environment.HasBuiltInCounters() {
		// What is measured is the command, which may only be a launcher, as docker compose up is.
		harness, service = "cachedrill", "target.command"
	}
	return v.chartRow("CPU, cores", height, numberAxis(), func(variant *variantView) []chart.Series {
		used := lines(variant, layer{harness, chart.Blue, chart.Line, readMetric(record.HarnessCPU)},
			layer{service, chart.Green, chart.Line, readMetric(record.ServiceCPU)},
			layer{"Redis", chart.Orange, chart.Line, readMetric(record.RedisCPU)}, databaseCoresLayer(variant, "database"))
		// On a large machine the line would flatten the others.
		if variant.peakHarnessCPU()*4 < float64(v.Environment.Cores) {
			return used
		}
		return append(used, v.limitLine("this machine", float64(v.Environment.Cores))...)
	})
}

// peakHarnessCPU is the most cores that the generator used in any interval.
func (v *variantView) peakHarnessCPU() (cores float64) {
	for _, run := range v.runs {
		for _, in := range run.Intervals {
			cores = max(cores, in.Gauges[record.HarnessCPU])
		}
	}
	return cores
}

func (v *view) hitRatioRow(height float64) chart.Row {
	return v.lineRow("Hit ratio", height, percentAxis(),
		layer{"Redis", chart.Blue, chart.Line, readMetric(record.RedisHitRatio)},
		layer{"local cache", chart.Green, chart.Line, readMetric(record.LocalHitRatio)})
}

// missRow shows what the hit ratio cannot: 99% and 99.9% look alike there, and
// differ tenfold to the database.
func (v *view) missRow(height float64) chart.Row {
	redis := smoothed(record.RedisHitRatio, record.RedisMisses, record.RedisErrors)
	local := smoothed(record.LocalHitRatio, record.LocalMisses)
	y := chart.Axis{Log: true, Min: 0.01, Max: 1, Format: format.Percent}
	return v.lineRow("Lookups that did not hit (log)", height, y,
		layer{"Redis", chart.Blue, chart.Line, redis.subtractedFrom(1)},
		layer{"local cache", chart.Green, chart.Line, local.subtractedFrom(1)})
}

// diagnosisRows is one row, in which each kind that was found has a lane so that overlaps show, or none.
func (v *view) diagnosisRows() []chart.Row {
	const (
		laneHeight    = 14
		barHalfHeight = 0.35 // of a lane
		shortestBar   = 200  // as one in so many parts of the run
	)
	lanes := kindsFound(v.variants...)
	if len(lanes) == 0 {
		return nil
	}
	y := chart.Axis{Max: float64(len(lanes)), Exact: true}
	middle := func(k diagnose.Kind) float64 { return float64(len(lanes)-slices.Index(lanes, k)) - 0.5 }
	for _, k := range lanes {
		y.Ticks = append(y.Ticks, plot.Tick{Value: middle(k), Label: kindName(k)})
	}
	row := chart.Row{Title: "Diagnosis", Height: laneHeight * y.Max, Y: y, Panels: make([]chart.Panel, len(v.variants))}
	for i, variant := range v.variants {
		bars := &plotter.Polygon{Color: chart.Tint(chart.Ink, 0.75)}
		for _, e := range variant.episodes() {
			left := e.From.Seconds()
			right := max(e.Until.Seconds(), left+v.Duration.Seconds()/shortestBar)
			bottom, top := middle(e.Kind)-barHalfHeight, middle(e.Kind)+barHalfHeight
			corners := plotter.XYs{{X: left, Y: bottom}, {X: right, Y: bottom}, {X: right, Y: top}, {X: left, Y: top}}
			bars.XYs = append(bars.XYs, corners)
		}
		// A run with no episode has no bars, which is not the same as no data.
		if variant.deciding != nil {
			row.Panels[i].Extra = []plot.Plotter{bars}
		}
	}
	return []chart.Row{row}
}
