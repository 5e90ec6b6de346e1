package report

import (
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
)

// row gives each variant a panel of one quantity.
func (v *view) row(title string, height float64, y chart.Axis, series func(*variantView) []chart.Series) chart.Row {
	row := chart.Row{Title: title, Height: height, Y: y}
	for _, variant := range v.variants {
		row.Panels = append(row.Panels, chart.Panel{Series: series(variant)})
	}
	return row
}

func (v *view) lineRow(title string, height float64, y chart.Axis, layers ...layer) chart.Row {
	return v.row(title, height, y, func(variant *variantView) []chart.Series { return lines(variant, layers...) })
}

func percentAxis() chart.Axis { return chart.Axis{Max: 1, Exact: true, Format: format.Percent} }
func numberAxis() chart.Axis  { return chart.Axis{Format: format.Number} }
func rateAxis() chart.Axis    { return chart.Axis{Log: true, Format: format.Number} }
func latencyAxis() chart.Axis { return chart.Axis{Log: true, Format: format.Seconds} }

func ofStream(stream int, m record.Metric) reading {
	return func(run *runView, i int) (float64, bool) {
		return record.NewWindow(run.Intervals[i:i+1], stream).Value(m)
	}
}

func (v *view) loadRow(height float64) chart.Row {
	var layers []layer
	for i, name := range v.Streams {
		layers = append(layers, layer{name: name, color: chart.Tint(chart.Nth(i), 0.45), of: ofStream(i, record.Offered)})
	}
	return v.row("Load, requests/s", height, numberAxis(), func(variant *variantView) []chart.Series {
		answers := lines(variant, layer{"answers arriving", chart.Ink, chart.Thin, metric(record.Completed)})
		return append(stack(variant, metric(record.Offered), layers...), answers...)
	})
}

func shareOf(m record.Metric) reading {
	return func(run *runView, i int) (float64, bool) { return run.timeline[i].Share(m) }
}

func (v *view) staleRow(height float64) chart.Row {
	return v.lineRow("Stale answers, of all requests", height, chart.Axis{Format: format.Percent}, layer{"", chart.Purple, chart.Line, shareOf(record.Stale)})
}

// sharded reports whether any variant spreads its keys over several nodes.
func (v *view) sharded() bool {
	return slices.ContainsFunc(v.Variants, func(variant record.Variant) bool { return variant.Topology == "cluster" })
}

func (v *view) shardRow(height float64) chart.Row {
	return v.lineRow("Redis commands/s", height, numberAxis(),
		layer{"all nodes", chart.Grey, chart.Broad, metric(record.RedisCommands)},
		layer{"busiest node", chart.Red, chart.Line, metric(record.RedisBusiest)})
}

func (v *view) outcomeRow(height float64) chart.Row {
	return v.row("Outcomes, at each request's scheduled instant", height, percentAxis(), func(variant *variantView) []chart.Series {
		return stack(variant, metric(record.Availability).times(-1),
			layer{name: "ok", color: chart.Tint(chart.Green, 0.55), of: shareOf(record.OK)},
			layer{name: v.notFoundName(), color: chart.Tint(chart.Green, 0.25), of: shareOf(record.NotFound)},
			layer{name: "degraded", color: chart.Orange, of: shareOf(record.Degraded)},
			layer{name: "wrong", color: chart.Purple, of: shareOf(record.Wrong)},
			layer{name: "failed", color: chart.Red, of: shareOf(record.Failed)},
			layer{name: "timed out", color: chart.Tint(chart.Red, 0.6), of: shareOf(record.TimedOut)},
			layer{name: "unsent", color: chart.Grey, of: shareOf(record.Unsent)},
			layer{name: "unfinished", color: chart.Silver, of: shareOf(record.Unfinished)})
	})
}

func (v *view) latencyRow(height float64, detailed bool) chart.Row {
	layers := []layer{{"p50", chart.Blue, chart.Line, metric("p50")}, {"p99", chart.Red, chart.Line, metric("p99")}}
	if detailed {
		layers = slices.Insert(layers, 1, layer{"p90", chart.Sky, chart.Thin, metric("p90")})
		layers = append(layers, layer{"p99.9", chart.Orange, chart.Thin, metric("p99.9")}, layer{"max", chart.Silver, chart.Thin, metric(record.Max)})
	}
	return v.row("Latency (log)", height, latencyAxis(), func(variant *variantView) []chart.Series {
		return append(lines(variant, layers...), v.level("timeout", v.Timeout.Seconds())...)
	})
}

func (v *view) streamLatencyRow(height float64) chart.Row {
	var layers []layer
	for i, name := range v.Streams {
		layers = append(layers, layer{name, chart.Nth(i), chart.Thin, ofStream(i, "p99")})
	}
	return v.lineRow("p99 of each stream (log)", height, latencyAxis(), layers...)
}

func (v *view) availabilityRow(height float64) chart.Row {
	return v.lineRow("Availability", height, percentAxis(), layer{"", chart.Green, chart.Line, metric(record.Availability)})
}

func (v *view) redisRow(height float64) chart.Row {
	return v.row("Redis, per second (log)", height, rateAxis(), func(variant *variantView) []chart.Series {
		return slices.Concat(
			countLines(variant, record.RedisCommands,
				layer{"commands", chart.Grey, chart.Broad, metric(record.RedisCommands)}),
			countLines(variant, record.RedisHits,
				layer{"hits", chart.Blue, chart.Line, metric(record.RedisHits).positive()}),
			countLines(variant, record.RedisMisses,
				layer{"misses", chart.Orange, chart.Line, sparse(record.RedisMisses).positive()}),
			lines(variant, layer{"errors", chart.Red, chart.Line, metric(record.RedisErrors).positive()}))
	})
}

func (v *view) databaseRow(height float64) chart.Row {
	return v.row("Database, queries/s (log)", height, rateAxis(), func(variant *variantView) []chart.Series {
		return slices.Concat(
			countLines(variant, record.DBDemand, layer{"asked for", chart.Red, chart.Line, sparse(record.DBDemand)}),
			countLines(variant, record.DBQueries, layer{"run", chart.Blue, chart.Broad, sparse(record.DBQueries)}),
			lines(variant, layer{"shed", chart.Purple, chart.Line, metric(record.DBShed).positive()}),
			v.level("capacity", variant.DBCapacity()))
	})
}

func (v *view) connectionRow(height float64) chart.Row {
	return v.row("Database connections", height, numberAxis(), func(variant *variantView) []chart.Series {
		// A query's time is counted as it ends, so those under way are the ones that end within a query time.
		held := func(run *runView, i int) (float64, bool) {
			in := run.Intervals[i]
			micros, ok := record.NewWindow(run.Between(in.From, in.From+max(in.Length, variant.DBQueryTime))).Value(record.DBBusyTime)
			if variant.DBConnections > 0 {
				return min(micros/1e6, float64(variant.DBConnections)), ok
			}
			return micros / 1e6, ok
		}
		busy := lines(variant, layer{"busy", chart.Blue, chart.Line, held})
		return append(busy, v.level("all", float64(variant.DBConnections))...)
	})
}

func (v *view) cpuRow(height float64) chart.Row {
	harness, service := "generator", "service"
	if v.Environment.Link == "direct" {
		harness = "generator and service"
	}
	if v.OwnService() {
		// The command may only be a launcher, as docker compose up is.
		harness, service = "cachedrill", "target.command"
	}
	return v.row("CPU, cores", height, numberAxis(), func(variant *variantView) []chart.Series {
		used := lines(variant, layer{harness, chart.Blue, chart.Line, metric(record.HarnessCPU)},
			layer{service, chart.Green, chart.Line, metric(record.ServiceCPU)},
			layer{"Redis", chart.Orange, chart.Line, metric(record.RedisCPU)})
		// On a large machine the line would flatten the others.
		if variant.mostCPU()*4 < float64(v.Environment.Cores) {
			return used
		}
		return append(used, v.level("this machine", float64(v.Environment.Cores))...)
	})
}

// mostCPU is the most cores that the generator used in any interval.
func (v *variantView) mostCPU() (cores float64) {
	for _, run := range v.runs {
		for _, in := range run.Intervals {
			cores = max(cores, in.Gauges[record.HarnessCPU])
		}
	}
	return cores
}

func (v *view) hitRatioRow(height float64) chart.Row {
	return v.lineRow("Hit ratio", height, percentAxis(),
		layer{"Redis", chart.Blue, chart.Line, metric(record.RedisHitRatio)},
		layer{"local cache", chart.Green, chart.Line, metric(record.LocalHitRatio)})
}

// missRow shows what the hit ratio cannot: 99% and 99.9% look alike there, and
// differ tenfold to the database.
func (v *view) missRow(height float64) chart.Row {
	misses := func(hitRatio reading) reading {
		return func(run *runView, i int) (float64, bool) {
			ratio, ok := hitRatio(run, i)
			return 1 - ratio, ok
		}
	}
	return v.lineRow("Lookups that did not hit (log)", height, chart.Axis{Log: true, Min: 0.01, Max: 1, Format: format.Percent},
		layer{"Redis", chart.Blue, chart.Line, misses(sparse(record.RedisHitRatio, record.RedisMisses, record.RedisErrors))},
		layer{"local cache", chart.Green, chart.Line, misses(sparse(record.LocalHitRatio, record.LocalMisses))})
}
