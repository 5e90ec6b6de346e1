package report

import "github.com/cachedrill/cachedrill/record"

func (v *view) byStream() section {
	columns := v.streamColumns()
	table := v.figureTable("stream", columns)
	for stream, name := range v.Streams {
		for _, variant := range v.variantsWithData(wholeRun, stream) {
			table.Add(figureRow(name, variant, variant.windows[wholeRun][stream], columns)...)
		}
	}
	anyNotOK := v.anyRun(func(w *record.Window) bool { return w.Count(record.OK) != w.Count(record.Offered) })
	return section{
		title: "By stream", table: table,
		routine: len(v.Streams) == 1 && !anyNotOK && !v.anyCounted(record.Stale),
		caption: "Outcomes are shares of the stream's requests; one that never occurred has no column.",
	}
}

func (v *view) byStreamAndPhase() section {
	columns := v.streamColumns()
	table := v.figureTable("stream and phase", columns)
	for stream, name := range v.Streams {
		for span := firstPhase; span < len(v.spans); span++ {
			for _, variant := range v.variantsWithData(span, stream) {
				table.Add(figureRow(name+", "+v.spans[span].Name, variant, variant.windows[span][stream], columns)...)
			}
		}
	}
	return section{title: "By stream and phase", table: table}
}

// streamColumns has a column for each outcome but ok that occurred in any run.
func (v *view) streamColumns() []figureColumn {
	columns := append(v.requestColumns(), figureColumn{"p99.9", v.latencyCell("p99.9"), 4})
	for _, outcome := range []struct {
		metric    record.Metric
		title     string
		dropOrder int
	}{
		{record.NotFound, v.notFoundName(), 3},
		{record.Degraded, "degraded", 0},
		{record.Stale, "stale", 0},
		{record.Wrong, "wrong", 0},
		{record.Failed, "failed", 0},
		{record.TimedOut, "timed out", 0},
		{record.Unsent, "unsent", 0},
		{record.Unfinished, "unfinished", 0},
	} {
		if v.anyCounted(outcome.metric) {
			columns = append(columns, figureColumn{outcome.title, shareCell(outcome.metric), outcome.dropOrder})
		}
	}
	if v.anyCounted(record.Retries) {
		columns = append(columns, figureColumn{"retries/s", valueCell(record.Retries), 1})
	}
	if v.anyCounted(record.RetriesRefused) {
		columns = append(columns, figureColumn{"retries refused/s", valueCell(record.RetriesRefused), 2})
	}
	return columns
}

func (v *view) notFoundName() string {
	if v.Environment.ChecksAnswers() {
		return "true 404"
	}
	return "not found"
}
