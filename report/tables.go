package report

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A measure is a column of figures.
type measure struct {
	title string
	spare int
	of    func(*record.Window) cell
}

func value(m record.Metric) func(*record.Window) cell {
	return func(w *record.Window) cell { return covered(w, m, figureCell(format.Of(w, m))) }
}

// covered marks the cell of a metric that was measured in only part of the window.
func covered(w *record.Window, m record.Metric, c cell) cell {
	if c.Text != format.NoData && !whollyMeasured(w, m) {
		return markPartial(c)
	}
	return c
}

func (v *view) latency(m record.Metric) func(*record.Window) cell {
	return func(w *record.Window) cell {
		if format.AtTimeout(w, m, v.Timeout) {
			return cell{format.Timeout, warning}
		}
		return figureCell(format.Of(w, m))
	}
}

func figureCell(text string) cell {
	if text == format.NoData || text == "0" || text == "0%" {
		return cell{text, muted}
	}
	return cell{Text: text}
}

func share(m record.Metric) func(*record.Window) cell {
	return func(w *record.Window) cell {
		if s, ok := w.Share(m); ok {
			return figureCell(format.Percent(s))
		}
		return figureCell(format.NoData)
	}
}

func availability(w *record.Window) cell {
	a, ok := w.Value(record.Availability)
	c := cell{Text: format.Of(w, record.Availability)}
	switch {
	case !ok:
		c.Tone = muted
	case a < 0.9:
		c.Tone = bad
	case a < 0.99:
		c.Tone = warning
	}
	return c
}

// localHits tells a cache that the reference service was run without from one
// that could not be measured.
func (v *view) localHits(w *record.Window) cell {
	_, on := w.Total(record.LocalHits)
	if _, counted := w.Total(record.DBDemand); !on && counted && !v.OwnService() {
		return cell{"off", muted}
	}
	return value(record.LocalHitRatio)(w)
}

func (v *view) anyMeasured(m record.Metric) bool {
	return slices.ContainsFunc(v.runs, func(r *runView) bool { _, ok := r.windows.all(0).Value(m); return ok })
}

func (v *view) anyCounted(m record.Metric) bool {
	return slices.ContainsFunc(v.runs, func(r *runView) bool { return r.windows.all(0).Count(m) > 0 })
}

// bigValues reports whether any run's replies from Redis averaged over 10 KB.
func (v *view) bigValues() bool {
	return slices.ContainsFunc(v.runs, func(r *runView) bool {
		w := r.windows.all(0)
		return w.Count(record.RedisBytes) > 10_000*w.Count(record.RedisCommands)
	})
}

func bytesSent(w *record.Window) cell {
	if perSecond, ok := w.Value(record.RedisBytes); ok {
		return covered(w, record.RedisBytes, cell{Text: format.Bytes(perSecond)})
	}
	return figureCell(format.NoData)
}

// measured starts a table whose rows are variants, in groups.
func measured(group string, measures []measure) *table {
	t := &table{Columns: []column{{Title: group}, {Title: "variant"}}}
	for _, m := range measures {
		t.Columns = append(t.Columns, column{Title: m.title, Numeric: true, Spare: m.spare})
	}
	return t
}

func cells(variant *variantView, w *record.Window, measures []measure) []cell {
	row := []cell{{Text: variant.Name}}
	for _, m := range measures {
		row = append(row, m.of(w))
	}
	return row
}

// database is the figure that says most about the database's load, of those had.
func (v *view) database() (record.Metric, string) {
	if !v.anyMeasured(record.DBDemand) && v.anyMeasured(record.DBQueries) {
		return record.DBQueries, "DB run/s"
	}
	return record.DBDemand, "DB asked/s"
}

func (v *view) overview() section {
	db, dbTitle := v.database()
	measures := []measure{
		{"offered/s", 0, value(record.Offered)},
		{"available", 0, availability},
		{"p50", 0, v.latency("p50")},
		{"p99", 0, v.latency("p99")},
		{"max", 5, v.latency(record.Max)},
	}
	caption := ""
	if v.anyCounted(record.Stale) {
		measures = append(measures, measure{"stale", 0, share(record.Stale)}, measure{"stale up to", 0, value(record.StaleMax)})
		caption += " Stale answers were older than an acknowledged write, and count as available."
	}
	if v.anyMeasured(record.LocalHits) {
		measures = append(measures, measure{"local hits", 2, v.localHits})
	}
	measures = append(measures, measure{"Redis hits", 0, value(record.RedisHitRatio)})
	if v.sharded() {
		measures = append(measures, measure{"busiest node/s", 0, value(record.RedisBusiest)})
		caption += " Busiest node is the commands on the Redis node that ran the most."
	}
	if v.bigValues() {
		measures = append(measures, measure{"Redis sent/s", 0, bytesSent})
	}
	measures = append(measures, measure{dbTitle, 0, value(db)})
	if v.anyCounted(record.DBShed) {
		measures = append(measures, measure{"DB shed/s", 0, value(record.DBShed)})
	}
	if db == record.DBDemand && v.anyMeasured(record.DBQueries) {
		measures = append(measures, measure{"DB run/s", 4, value(record.DBQueries)})
	}
	t := measured("phase", measures)
	if v.anyMeasured(db) {
		t.Columns = append(t.Columns, column{Title: v.peakTitle(), Numeric: true, Spare: 1})
	}
	for s, span := range v.spans {
		for i, variant := range v.ran(s, len(v.Streams)) {
			row := cells(variant, variant.windows.all(s), measures)
			if v.anyMeasured(db) {
				row = append(row, v.peakCell(variant, s, db))
			}
			t.add(i == 0, span.Name, row...)
		}
	}
	notes := v.footnotes(t)
	if v.anyMeasured(db) {
		caption = v.peakCaption(dbTitle) + caption
		if v.peakLength() > time.Second {
			notes = append(notes, "With intervals of "+format.Duration(v.Interval)+" the busiest second "+
				"is unknown, and may be higher. "+
				"Set interval to 1s to measure it.")
		}
	}
	if v.anyMeasured(record.RedisHitRatio) && !v.anyMeasured(record.RedisErrors) {
		notes = append(notes, "Redis hits leaves out lookups that never reached Redis, so an outage does not lower it.")
	}
	if v.anyCounted(record.Unfinished) {
		notes = append(notes, v.unfinishedNote())
	}
	return section{Title: "Results", Table: t, Items: notes, Caption: v.availableMeaning() +
		" Latency runs from each request's scheduled instant; " +
		"timeouts are in it and errors are not." + caption + v.pooled()}
}

func (v *view) availableMeaning() string {
	if v.OwnService() {
		return "Available is the share of requests answered in time with an outcome of ok or not found."
	}
	return "Available is the share of requests given a real product or a true 404 in time."
}

// notFoundName says "true 404" only where the answers are checked against the data.
func (v *view) notFoundName() string {
	if v.OwnService() {
		return "not found"
	}
	return "true 404"
}

func (v *view) unfinishedNote() string {
	var unfinished int64
	for _, run := range v.runs {
		unfinished += run.windows.all(0).Count(record.Unfinished)
	}
	return "Requests still in flight when the run was stopped: " + format.Count(unfinished) +
		". Their outcome is unknown, so availability and latency leave them out, and may be worse than shown."
}

func (v *view) peakCell(variant *variantView, span int, m record.Metric) cell {
	p := variant.peak(v.spans[span], v.peakLength(), m)
	switch {
	case !p.measured:
		return figureCell(format.NoData)
	case p.partial:
		return markPartial(cell{Text: format.Number(p.rate)})
	}
	return figureCell(format.Number(p.rate))
}

func (v *view) peakCaption(of string) string {
	switch length := v.peakLength(); {
	case length > time.Second:
		return " The last column is the mean of " + of + " over its busiest " + format.Duration(length) + "."
	case v.Interval < time.Second:
		return " DB peak is the busiest whole second of " + of + ". The plots show shorter intervals, " +
			"so their peaks can be higher."
	}
	return " DB peak is the busiest second of " + of + "."
}

func (v *view) pooled() string {
	if v.Repeats > 1 {
		return " Repeats are pooled."
	}
	return ""
}

// ran lists the variants that have something to show for a span and stream.
func (v *view) ran(span, stream int) []*variantView {
	return slices.DeleteFunc(slices.Clone(v.variants), func(variant *variantView) bool {
		w := variant.windows[span][stream]
		return w.Length == 0 || stream < len(v.Streams) && w.Count(record.Offered) == 0
	})
}

func (v *view) streamMeasures() []measure {
	measures := []measure{
		{"offered/s", 0, value(record.Offered)},
		{"available", 0, availability},
		{"p50", 0, v.latency("p50")},
		{"p99", 0, v.latency("p99")},
		{"p99.9", 4, v.latency("p99.9")},
	}
	for _, o := range []struct {
		record.Metric
		title string
		spare int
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
		if v.anyCounted(o.Metric) {
			measures = append(measures, measure{o.title, o.spare, share(o.Metric)})
		}
	}
	return measures
}

func (v *view) byStream() section {
	measures := v.streamMeasures()
	t := measured("stream", measures)
	for stream, name := range v.Streams {
		for i, variant := range v.ran(0, stream) {
			t.add(i == 0, name, cells(variant, variant.windows[0][stream], measures)...)
		}
	}
	allOK := !slices.ContainsFunc(v.runs, func(run *runView) bool {
		whole := run.windows.all(0)
		return whole.Count(record.OK) != whole.Count(record.Offered) || whole.Count(record.Stale) > 0
	})
	return section{
		Title: "By stream", Table: t, Routine: len(v.Streams) == 1 && allOK,
		Caption: "Outcomes are shares of the stream's requests; one that never occurred has no column.",
	}
}

func (v *view) byStreamAndPhase() section {
	measures := v.streamMeasures()
	t := measured("stream and phase", measures)
	for stream, name := range v.Streams {
		for p, phase := range v.Phases {
			for i, variant := range v.ran(p+1, stream) {
				t.add(i == 0, name+", "+phase.Name, cells(variant, variant.windows[p+1][stream], measures)...)
			}
		}
	}
	return section{Title: "By stream and phase", Table: t}
}
