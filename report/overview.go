package report

import (
	"slices"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

// bigReplyBytes is the mean size of Redis's replies above which its bandwidth gets a column.
const bigReplyBytes = 10_000

// overview is the main table: all streams together, for each phase and variant.
func (v *view) overview() section {
	columns := append(v.requestColumns(), figureColumn{"max", v.latencyCell(record.Max), 5})
	if v.anyCounted(record.Stale) {
		columns = append(columns,
			figureColumn{"stale", shareCell(record.Stale), 0}, figureColumn{"stale up to", valueCell(record.StaleMax), 0})
	}
	serverColumns := v.serverColumns()
	columns = append(columns, serverColumns...)
	table := v.figureTable("phase", columns)
	firstServerColumn := len(table.Columns) - len(serverColumns)
	dbLoad, _ := v.dbLoadMetric()
	hasPeak := v.anyMeasured(dbLoad)
	if hasPeak {
		table.Columns = append(table.Columns, document.Column{Title: v.peakTitle(), Numeric: true, DropOrder: 1})
	}
	// A server's figure may simply have no source. A figure of requests that has no data is news, so it stays.
	for i := firstServerColumn; i < len(table.Columns); i++ {
		table.Columns[i].Optional = true
	}
	for i, span := range v.spans {
		for _, variant := range v.variantsWithData(i, v.allStreams()) {
			row := figureRow(span.Name, variant, variant.windows[i][v.allStreams()], columns)
			if hasPeak {
				row = append(row, v.peakCell(variant, span, dbLoad))
			}
			table.Add(row...)
		}
	}
	table.Notes = v.overviewNotes(table, hasPeak)
	return section{title: "Results", table: table, caption: v.overviewCaption(hasPeak)}
}

func (v *view) serverColumns() []figureColumn {
	var columns []figureColumn
	addIf := func(wanted bool, c figureColumn) {
		if wanted {
			columns = append(columns, c)
		}
	}
	dbLoad, dbTitle := v.dbLoadMetric()
	hasDemandAndQueries := dbLoad == record.DBDemand && v.anyMeasured(record.DBQueries)
	addIf(v.anyMeasured(record.LocalHits), figureColumn{"local hits", v.localHitsCell, 2})
	addIf(true, figureColumn{"Redis hits", valueCell(record.RedisHitRatio), 0})
	addIf(v.anySharded(), figureColumn{"busiest node/s", valueCell(record.RedisBusiest), 0})
	addIf(v.anyBigReplies(), figureColumn{"Redis sent/s", valueCellIn(record.Bytes, record.RedisBytes), 0})
	addIf(true, figureColumn{dbTitle, valueCell(dbLoad), 0})
	addIf(v.anyCounted(record.DBShed), figureColumn{"DB shed/s", valueCell(record.DBShed), 0})
	runDropOrder := 4
	if v.anyMeasured(record.DBCPU) {
		runDropOrder = 0 // with no model, only this column shows the database's capacity
	}
	addIf(hasDemandAndQueries, figureColumn{"DB run/s", valueCell(record.DBQueries), runDropOrder})
	addIf(v.anyMeasured(record.RedisLatency), figureColumn{"Redis latency", serverLatencyCell(record.RedisLatency), 3})
	addIf(v.anyMeasured(record.DBLatency), figureColumn{"DB latency", serverLatencyCell(record.DBLatency), 3})
	addIf(v.anyMeasured(record.DBCPU), figureColumn{"DB CPU", valueCell(record.DBCPU), 0})
	addIf(v.anyCounted(record.Dropped), figureColumn{"dropped/s", valueCell(record.Dropped), 2})
	return columns
}

// dbLoadMetric picks, of the measured figures, the one that says most about the database's load.
func (v *view) dbLoadMetric() (m record.Metric, title string) {
	if !v.anyMeasured(record.DBDemand) && v.anyMeasured(record.DBQueries) {
		return record.DBQueries, "DB run/s"
	}
	return record.DBDemand, "DB asked/s"
}

func (v *view) anyBigReplies() bool {
	return v.anyRun(func(w *record.Window) bool {
		return w.Count(record.RedisBytes) > bigReplyBytes*w.Count(record.RedisCommands)
	})
}

// localHitsCell tells a local cache that was off from one that could not be measured.
func (v *view) localHitsCell(w *record.Window) document.Span {
	_, hasLocalHits := w.Total(record.LocalHits)
	_, hasOtherCounters := w.Total(record.DBDemand)
	if !hasLocalHits && hasOtherCounters && v.Environment.HasBuiltInCounters() {
		return document.Muted.Text("off")
	}
	return valueCell(record.LocalHitRatio)(w)
}

// peakTitle calls a figure a peak only if it is a second's.
func (v *view) peakTitle() string {
	length := verdict.PeakLength(v.Interval)
	if length == time.Second {
		return "DB peak/s"
	}
	// Without its space the length stays on one line of a terminal's heading.
	return "DB/s, busiest " + strings.ReplaceAll(format.Duration(length), " ", "")
}

func (v *view) peakCell(variant *variantView, span record.Phase, m record.Metric) document.Span {
	var runs []*record.Run
	for _, run := range variant.runs {
		runs = append(runs, run.Run)
	}
	peak := verdict.PeakRate(runs, span, verdict.PeakLength(v.Interval), m)
	switch {
	case !peak.Measured:
		return figureCell(format.NoData)
	case peak.Partial:
		return partialCell(format.Number(peak.Rate))
	}
	return figureCell(format.Number(peak.Rate))
}

// overviewNotes explains the marks that the table uses, and warns of what its figures leave out.
func (v *view) overviewNotes(table document.Table, hasPeak bool) []string {
	var notes []string
	if hasCaveat(table, document.TimedOut) {
		notes = append(notes, format.Timeout+": these requests got no answer within "+format.Duration(v.Timeout)+
			", so their latency is unknown.")
	}
	if hasCaveat(table, document.Partial) {
		notes = append(notes, partialMark+" Measured in only part of that time: a mean is of that part, "+
			"and a peak may be higher. result.json says how much, under coverage.")
	}
	if hasPeak && verdict.PeakLength(v.Interval) > time.Second {
		notes = append(notes, "With intervals of "+format.Duration(v.Interval)+
			" the busiest second is unknown, and may be higher. Set interval to 1s to measure it.")
	}
	missesOutages := !v.anyMeasured(record.RedisErrors) || v.anyCounted(record.RedisDownTime)
	if v.anyMeasured(record.RedisHitRatio) && missesOutages {
		notes = append(notes, "Redis hits leaves out lookups that never reached Redis, so an outage does not lower it.")
	}
	var unfinished int64
	for _, run := range v.runs {
		unfinished += run.windows.whole().Count(record.Unfinished)
	}
	if unfinished > 0 {
		notes = append(notes, "Requests still in flight when the run was stopped: "+format.Count(unfinished)+
			". Their outcome is unknown, so availability and latency leave them out, and may be worse than shown.")
	}
	return notes
}

func hasCaveat(table document.Table, caveat document.Caveat) bool {
	return slices.ContainsFunc(slices.Concat(table.Rows...), func(c document.Span) bool { return c.Caveat == caveat })
}

func (v *view) overviewCaption(hasPeak bool) string {
	caption := "Available is the share of requests answered in time with an outcome of ok or not found."
	if v.Environment.ChecksAnswers() {
		caption = "Available is the share of requests given a real product or a true 404 in time."
	}
	caption += " Latency runs from each request's scheduled instant; timeouts are in it and errors are not."
	if hasPeak {
		caption += " " + v.peakCaption()
	}
	if v.hasServerLatency() {
		caption += " A server's latency is the mean time that the service waited for a reply."
	}
	if v.anyMeasured(record.DBCPU) {
		caption += " DB CPU is the share of its allowance that the database server used."
	}
	if v.anyCounted(record.Stale) {
		caption += " Stale answers were older than an acknowledged write, and count as available."
	}
	if v.anySharded() {
		caption += " Busiest node is the commands on the Redis node that ran the most."
	}
	if v.Repeats > 1 {
		caption += " Repeats are pooled."
	}
	return caption
}

func (v *view) peakCaption() string {
	_, title := v.dbLoadMetric()
	switch length := verdict.PeakLength(v.Interval); {
	case length > time.Second:
		return "The last column is the mean of " + title + " over its busiest " + format.Duration(length) + "."
	case v.Interval < time.Second:
		return "DB peak is the busiest whole second of " + title +
			". The plots show shorter intervals, so their peaks can be higher."
	}
	return "DB peak is the busiest second of " + title + "."
}
