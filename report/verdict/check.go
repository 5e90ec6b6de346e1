package verdict

import (
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/figure"
)

// A Status is what became of an expectation.
type Status string

// The statuses.
const (
	Met    Status = "met"
	Missed Status = "missed"
	NoData Status = "no data" // which is never a pass
)

// A Check is an expectation and what was measured against it.
type Check struct {
	Expectation record.Expectation
	Implied     bool // by the rules, not written in the scenario
	Status      Status
	Passed      bool // Status is Met
	// Value is in Unit, and means something only if Measured. With each, it is
	// that of the worst window.
	Value       float64
	Unit        record.Unit
	Measured    bool
	From, Until time.Duration // the window of Value
	Found       string        // all this for people: "1,200/s in 8–9 s"
}

func (c Check) String() string { return fmt.Sprintf("expected %s: %s", c.Wanted(), c.Found) }

// Wanted is the expectation for people: "p99 below 15ms during peak".
func (c Check) Wanted() string {
	e := c.Expectation
	if c.Implied && e.Metric == record.Wrong {
		return "no wrong answers"
	}
	text := describe(e.Bound, e.Total)
	if c.Implied {
		text = strings.Replace(text, "above", "at least", 1)
	}
	if e.Fault != "" {
		text += " for fault " + e.Fault
	}
	if e.Each > 0 {
		text += " in each " + e.Each.String()
	}
	if e.During != "" {
		text += " during " + e.During
	}
	if c.Implied {
		text += " (implied by a latency ceiling)"
	}
	return text
}

func describe(b record.Bound, total bool) string {
	var limits []string
	for i, l := range []*record.Limit{b.Above, b.Below} {
		if l != nil {
			limits = append(limits, []string{"above ", "below "}[i]+l.String()+suffix(b.Metric, l.Unit, total))
		}
	}
	text := string(b.Metric) + " " + strings.Join(limits, " and ")
	if len(b.Traffic) > 0 {
		text += " for " + strings.Join(b.Traffic, ", ")
	}
	return text
}

func isCount(m record.Metric) bool {
	return m.Kind() == record.StreamCount || m.Kind() == record.ServerCount
}

func suffix(m record.Metric, unit record.Unit, total bool) string {
	switch {
	case !isCount(m) || unit != record.Number:
		return ""
	case total:
		return " in total"
	}
	return "/s"
}

// A reading is a bound held against one window.
type reading struct {
	value, limit float64
	unit         record.Unit
	// margin is how far inside the bound the value lies, relative to the limit.
	// The bound holds only if it is positive.
	margin   float64
	measured bool
}

// read gives the value that is nearest to breaking the bound.
func read(w *record.Window, b record.Bound, total bool) reading {
	nearest := reading{margin: math.Inf(1)}
	for _, l := range b.Limits() {
		r := reading{unit: b.Metric.Unit(), limit: l.Value}
		switch {
		case l.Unit == record.Share && isCount(b.Metric):
			r.unit = record.Share
			r.value, r.measured = w.Share(b.Metric)
		case total:
			n, measured := w.Total(b.Metric)
			r.value, r.measured = float64(n), measured
		default:
			r.value, r.measured = w.Value(b.Metric)
		}
		if !r.measured {
			return reading{unit: r.unit}
		}
		if r.margin = (r.value - l.Value) / math.Max(l.Value, 1e-9); l == b.Below {
			r.margin = -r.margin
		}
		if r.margin < nearest.margin {
			nearest = r
		}
	}
	return nearest
}

func (r reading) text(m record.Metric, total bool) string {
	if total && r.unit == record.Number {
		return figure.Count(int64(r.value))
	}
	text := figure.In(r.unit, r.value)
	// Rounding must not make a value look like the limit that it is held against.
	if text == figure.In(r.unit, r.limit) && math.Abs(r.margin) > 1e-9 {
		exact, _ := strconv.ParseFloat(strconv.FormatFloat(r.value, 'g', 7, 64), 64)
		text = record.Limit{Value: exact, Unit: r.unit}.String()
	}
	return text + suffix(m, r.unit, total)
}

// Windows cuts a stretch of a run into consecutive windows of a length, rounded
// up to whole intervals. The last reaches back so as to be no shorter. With no
// length there is one window.
func Windows(intervals []record.Interval, length time.Duration, streams ...int) iter.Seq[*record.Window] {
	return func(yield func(*record.Window) bool) {
		size := len(intervals)
		if size > 0 && length > 0 {
			size = min(size, int((length-1)/intervals[0].Length)+1)
		}
		for first := 0; first < len(intervals); first += size {
			last := min(first+size, len(intervals))
			if !yield(record.NewWindow(intervals[last-size:last], streams...)) {
				return
			}
		}
	}
}

func check(h *record.Header, run *record.Run, e record.Expectation) Check {
	c := Check{Expectation: e, Status: NoData, Unit: e.Metric.Unit()}
	span, isPhase := h.Phase(e.During)
	streams, areStreams := h.StreamIndexes(e.Traffic)
	c.From, c.Until = span.From, span.Until
	switch {
	case !isPhase || !areStreams:
		c.Found = "the scenario has no such phase or stream"
	case !h.Measures(e.Metric):
		c.Found = "no data: only the reference service's answers can be checked for staleness"
	case e.Metric.Kind() == record.OfFault:
		c.judgeFaults(impacts(h, run, streams))
	case run.Length() <= span.From:
		c.Found = "no data: the run stopped at " + figure.Instant(run.Length())
	default:
		c.judgeWindows(Windows(run.Between(span.From, span.Until), e.Each, streams...))
		if c.Status == Met && run.Length() < span.Until {
			c.Status, c.Found = NoData, c.Found+", but the run stopped at "+figure.Instant(run.Length())
		}
	}
	c.Passed = c.Status == Met
	return c
}

func (c *Check) judgeWindows(windows iter.Seq[*record.Window]) {
	e := c.Expectation
	var (
		worst             = reading{margin: math.Inf(1)}
		blind             *record.Window // the first with requests in which the metric was not measured
		judged, missed    int
		anyAsked, anySeen bool // some window had requests; some window had requests and a reading
	)
	for w := range windows {
		r, asked := read(w, e.Bound, e.Total), w.Count(record.Offered) > 0
		anyAsked = anyAsked || asked
		switch {
		case !r.measured && e.Metric.IsLatency() && w.Count(record.Failed) > 0:
			r.margin = math.Inf(-1) // a dead service has no latency, and that is no excuse
		case !r.measured:
			if asked && blind == nil && !idle(w, e.Metric) {
				blind = w
			}
			continue
		}
		judged, anySeen = judged+1, anySeen || asked
		if r.margin <= 0 {
			missed++
		}
		if r.margin < worst.margin {
			worst, c.From, c.Until = r, w.From, w.From+w.Length
		}
	}
	switch {
	case !anyAsked:
		c.Found = "no data: no requests in " + figure.Span(c.From, c.Until)
		return
	case !anySeen || blind != nil && missed == 0:
		if blind != nil {
			c.From, c.Until = blind.From, blind.From+blind.Length
		}
		c.Found = "no data: not measured in " + figure.Span(c.From, c.Until)
		return
	}
	c.Value, c.Unit, c.Measured, c.Status = worst.value, worst.unit, worst.measured, Met
	if c.Found = "every request failed"; worst.measured {
		c.Found = worst.text(e.Metric, e.Total)
	}
	switch where := figure.Span(c.From, c.Until); {
	case missed > 0 && judged > 1:
		c.Status, c.Found = Missed, fmt.Sprintf("%s in %s (missed in %d of %d windows)", c.Found, where, missed, judged)
	case missed > 0:
		c.Status, c.Found = Missed, c.Found+" in "+where
	case judged > 1:
		c.Found += " at worst, in " + where
	}
}

// idle reports whether a ratio lacks a value only because its layer was not
// asked, which leaves nothing to judge.
func idle(w *record.Window, m record.Metric) bool {
	counted := map[record.Metric]record.Metric{record.LocalHitRatio: record.LocalHits, record.RedisHitRatio: record.RedisHits, record.StaleMax: record.OK}
	_, measured := w.Total(counted[m])
	return measured
}
