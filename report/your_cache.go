package report

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

// "Your cache" is the part of a report that describes what the proxies read on the wire. Profiles
// cannot be pooled, so each variant is shown by its deciding run.

// How many rows each variant gets in a table. result.json has them all.
const (
	rowsInFull  = 15
	rowsInBrief = 5
	hotKeyRows  = 10
)

// yourCacheInFull is for the page and for Markdown. It is empty if no traffic was read.
func (v *view) yourCacheInFull() document.Document {
	summary := v.wireSummary()
	if summary.table.IsEmpty() {
		return nil
	}
	details := underHeadings(3,
		v.keyPatterns(rowsInFull), v.protections(), v.hotKeys(hotKeyRows), v.statements(rowsInFull))
	return append(inFull(summary), details...)
}

// yourCacheInBrief is for a terminal.
func (v *view) yourCacheInBrief() document.Document {
	summary := v.wireSummary()
	if summary.table.IsEmpty() {
		return nil
	}
	patterns, statements := v.keyPatterns(rowsInBrief).table, v.statements(rowsInBrief).table
	if !patterns.IsEmpty() {
		patterns.Notes = append(patterns.Notes, herdLegend)
	}
	if !statements.IsEmpty() {
		statements.Notes = append(statements.Notes, statementLegend)
	}
	heading := document.Heading{Level: 2, Spans: []document.Span{document.Muted.Text("your cache")}}
	return document.Document{{heading}, {summary.table}, {patterns}, {v.protections().table}, {statements}}
}

// wireSummary says what one request costs in each server.
func (v *view) wireSummary() section {
	s := section{
		title: "Your cache",
		caption: "Read on the wire by the proxies. Lookups leave out locks, sessions and counters, and queries are reads. " +
			"Those for a request are from before the first fault, and have no data if the service was not keeping up. " +
			"Latency is what the service waited, with any delay that a fault added.",
	}
	if v.Repeats > 1 {
		s.caption += " Each variant is shown by the repeat that decided its verdict."
	}
	s.table.Columns = append([]document.Column{v.variantColumn(false)}, figureColumns(
		"lookups a request", "queries a request", "Redis p50", "Redis p99", "DB p50", "DB p99", "most queries at once")...)
	for _, variant := range v.variantsThatRan() {
		run := variant.deciding
		cache, database := run.Wire.Cache, run.Wire.Database
		if cache == nil && database == nil {
			continue
		}
		var redisLatency, dbLatency record.Histogram
		atOnce := figureCell(format.NoData)
		if cache != nil {
			redisLatency = cache.Latency
		}
		if database != nil {
			dbLatency, atOnce = database.Latency, countCell(database.MostAtOnce)
		}
		s.table.Add(document.Text(variant.Name), knownCell(run.lookupsPerRequest()), knownCell(run.queriesPerRequest()),
			percentileCell(redisLatency, 50), percentileCell(redisLatency, 99),
			percentileCell(dbLatency, 50), percentileCell(dbLatency, 99), atOnce)
	}
	return s
}

func (run *runView) lookupsPerRequest() (float64, bool) {
	return run.perRequest(record.RedisHits, record.RedisMisses)
}

func (run *runView) queriesPerRequest() (float64, bool) { return run.perRequest(record.DBSent) }

// perRequest divides some counts by the attempts that were sent before the first fault. Counts fall where
// the work was done, so the two belong together only if about as many answers came as attempts were sent.
func (run *runView) perRequest(counts ...record.Metric) (float64, bool) {
	const tolerance = 0.1
	w := run.beforeFaults()
	sent := float64(w.Count(record.Offered, record.Retries) - w.Count(record.Unsent))
	keptUp := sent > 0 && math.Abs(float64(w.Count(record.Completed))-sent) <= tolerance*sent
	if !keptUp || slices.ContainsFunc(counts, func(m record.Metric) bool { return !whollyMeasured(w, m) }) {
		return 0, false
	}
	return float64(w.Count(counts...)) / sent, true
}

// beforeFaults is the intervals that ended before any fault, or the whole run if there are none.
func (run *runView) beforeFaults() *record.Window {
	firstFault := run.Length()
	for _, f := range run.Faults {
		firstFault = min(firstFault, f.Planned)
	}
	calm := sort.Search(len(run.Intervals), func(i int) bool { return run.Intervals[i].Until() > firstFault })
	if calm == 0 {
		return run.windows.whole()
	}
	return record.NewWindow(run.Intervals[:calm])
}

// figureColumns are columns that a terminal leaves out if they have no data.
func figureColumns(titles ...string) (columns []document.Column) {
	for _, title := range titles {
		columns = append(columns, document.Column{Title: title, Numeric: true, Optional: true})
	}
	return columns
}

func knownCell(value float64, known bool) document.Span {
	if !known {
		return figureCell(format.NoData)
	}
	return figureCell(format.Number(value))
}

func countCell(n int64) document.Span { return figureCell(format.Count(n)) }

func ratioCell(part, whole int64) document.Span {
	if whole == 0 {
		return figureCell(format.NoData)
	}
	return figureCell(format.Percent(float64(part) / float64(whole)))
}

func percentileCell(h record.Histogram, percentile float64) document.Span {
	if h.IsZero() {
		return figureCell(format.NoData)
	}
	return figureCell(format.Duration(h.Percentile(percentile)))
}

// literalCell holds text that came from the service. A code span would alter its bars and backticks, so
// text with those is escaped instead, unless it could notify an @name.
func literalCell(text string) document.Span {
	return document.Span{Text: text, Literal: !strings.ContainsAny(text, "|`") || strings.Contains(text, "@")}
}

// noteRowsLeftOut says under a table how many of a variant's rows it shows, unless that is all.
func (v *view) noteRowsLeftOut(table *document.Table, variant *variantView, shown, all int, noun string) {
	if shown == all {
		return
	}
	note := fmt.Sprintf("%d of %d %s; result.json has them all.", shown, all, noun)
	if len(v.variants) > 1 {
		note = variant.Name + ": " + note
	}
	table.Notes = append(table.Notes, note)
}
