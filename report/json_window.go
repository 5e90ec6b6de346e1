package report

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// An orderedObject is a JSON object that keeps its fields in the order they were added.
// Their names are cachedrill's own, and need no escaping.
type orderedObject []byte

func (o *orderedObject) raw(name record.Metric, value []byte) {
	if len(*o) > 0 {
		*o = append(*o, ',')
	}
	*o = append(*o, `"`+name+`":`...)
	*o = append(*o, value...)
}

// number adds a value, or null if it was not measured.
func (o *orderedObject) number(name record.Metric, value float64, measured bool) {
	if !measured {
		o.raw(name, []byte("null"))
		return
	}
	o.raw(name, strconv.AppendFloat(nil, value, 'f', -1, 64))
}

func (o *orderedObject) milliseconds(name record.Metric, d time.Duration, measured bool) {
	o.number(name+"_ms", float64(d)/1e6, measured)
}

// counts adds counts by name: {} if there are none, and null if they were not measured.
func (o *orderedObject) counts(name record.Metric, counts map[string]int64, measured bool) {
	if measured && counts == nil {
		counts = map[string]int64{}
	}
	text, _ := json.Marshal(counts) // strings and integers cannot fail
	o.raw(name, text)
}

func (o *orderedObject) json() json.RawMessage { return json.RawMessage("{" + string(*o) + "}") }

// windowJSON writes the same fields in the same order for every window. The
// service's figures belong to no one stream, so a stream's window has nulls.
func (v *view) windowJSON(run *runView, w *record.Window, from time.Duration, withServer bool) json.RawMessage {
	o := make(orderedObject, 0, 2048)
	o.number("t_s", from.Seconds(), true)
	o.number("length_s", w.Length.Seconds(), true)
	for _, m := range record.StreamCounts {
		n, ok := w.Total(m)
		o.number(m, float64(n), ok && v.Measures(m) && (m != record.Resent || run.hasStatuses))
	}
	o.counts("statuses", w.Statuses(), run.hasStatuses && w.Length > 0)
	o.counts("causes", w.Causes(), run.hasStatuses && w.Length > 0)
	available, ok := w.Value(record.Availability)
	o.number(record.Availability, available, ok)
	v.addLatency(&o, w)
	addServerFigures(&o, w, withServer)
	return o.json()
}

func (v *view) addLatency(o *orderedObject, w *record.Window) {
	latency := w.Latency()
	names := []record.Metric{"p50", "p90", "p99", "p999", "max"}
	atTimeout := []record.Metric{}
	for i, d := range latency.Percentiles(50, 90, 99, 99.9, 100) {
		o.milliseconds(names[i], d, !latency.IsZero())
		if d >= v.Timeout && format.AtTimeout(w, names[i], v.Timeout) {
			atTimeout = append(atTimeout, names[i]+"_ms")
		}
	}
	o.milliseconds("mean", latency.Mean(), !latency.IsZero())
	if w.Count(record.TimedOut) > 0 {
		atTimeout = append(atTimeout, "mean_ms")
	}
	text, _ := json.Marshal(atTimeout) // strings cannot fail
	o.raw("at_timeout", text)
	o.milliseconds("lag_p99", w.Lag().Percentile(99), !w.Lag().IsZero())
	o.milliseconds("stale_max", w.Staleness().Max(), w.Count(record.OK) > 0 && v.Measures(record.StaleMax))
}

// addServerFigures ends with the coverage of those that are not null, and yet
// were not measured throughout the window.
func addServerFigures(o *orderedObject, w *record.Window, wanted bool) {
	var coverage orderedObject
	add := func(m record.Metric, value float64, measured bool) {
		o.number(m, value, measured && wanted)
		if measured && wanted && !whollyMeasured(w, m) {
			coverage.number(m, w.Coverage(m), true)
		}
	}
	for _, m := range record.ServerCounts {
		n, ok := w.Total(m)
		add(m, float64(n), ok)
	}
	for _, m := range []record.Metric{record.RedisLatency, record.DBLatency} {
		seconds, ok := w.Value(m)
		o.number(m+"_ms", seconds*1e3, ok && wanted)
	}
	for _, m := range slices.Concat([]record.Metric{record.LocalHitRatio, record.RedisHitRatio}, record.Gauges) {
		value, ok := w.Value(m)
		add(m, value, ok)
	}
	o.raw("coverage", coverage.json())
}
