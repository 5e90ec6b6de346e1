package report

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/figure"
)

// A measure is a column of figures.
type measure struct {
	title string
	spare int
	of    func(*record.Window) cell
}

func value(m record.Metric) func(*record.Window) cell {
	return func(w *record.Window) cell { return figureCell(figure.Of(w, m)) }
}

func figureCell(text string) cell {
	if text == figure.NoData || text == "0" || text == "0%" {
		return cell{text, muted}
	}
	return cell{Text: text}
}

func share(m record.Metric) func(*record.Window) cell {
	return func(w *record.Window) cell {
		if s, ok := w.Share(m); ok {
			return figureCell(figure.Percent(s))
		}
		return figureCell(figure.NoData)
	}
}

func availability(w *record.Window) cell {
	a, ok := w.Value(record.Availability)
	c := cell{Text: figure.Of(w, record.Availability)}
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
		return cell{Text: figure.Bytes(perSecond)}
	}
	return figureCell(figure.NoData)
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
		{"offered/s", 0, value(record.Offered)}, {"available", 0, availability},
		{"p50", 0, value("p50")}, {"p99", 0, value("p99")}, {"max", 5, value(record.Max)},
	}
	caption := ""
	if v.Interval < time.Second {
		caption = " The plots show shorter intervals, so their peaks can be higher."
	}
	if v.anyMeasured(record.RedisHitRatio) && !v.anyMeasured(record.RedisErrors) {
		caption += " Lookups that never reached Redis were not measured, so an outage does not lower its hits."
	}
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
		t.Columns = append(t.Columns, column{Title: "DB peak/s", Numeric: true, Spare: 1})
	}
	for s, span := range v.spans {
		for i, variant := range v.ran(s, len(v.Streams)) {
			row := cells(variant, variant.windows.all(s), measures)
			if peak, ok := variant.peak(span, db); ok {
				row = append(row, figureCell(figure.Number(peak)))
			} else if v.anyMeasured(db) {
				row = append(row, figureCell(figure.NoData))
			}
			t.add(i == 0, span.Name, row...)
		}
	}
	return section{Title: "Results", Table: t, Caption: "Available is the share of requests given a real product or a true 404 in time. " +
		"Latency runs from each request's scheduled instant; timeouts are in it and errors are not. " +
		"DB peak is the busiest second of " + dbTitle + "." + caption + v.pooled()}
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
		{"offered/s", 0, value(record.Offered)}, {"available", 0, availability},
		{"p50", 0, value("p50")}, {"p99", 0, value("p99")}, {"p99.9", 4, value("p99.9")},
	}
	for _, o := range []struct {
		record.Metric
		title string
		spare int
	}{
		{record.NotFound, "true 404", 3}, {record.Degraded, "degraded", 0}, {record.Stale, "stale", 0}, {record.Wrong, "wrong", 0},
		{record.Failed, "failed", 0}, {record.TimedOut, "timed out", 0}, {record.Unsent, "unsent", 0},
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
	return section{Title: "By stream", Table: t, Caption: "Outcomes are shares of the stream's requests; one that never occurred has no column."}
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
