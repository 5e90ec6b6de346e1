package verdict

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// Coverage: what is known of a server's figure when readings were missed.
//
// The generator counts its own requests, so their figures are exact. A server is polled, and
// misses readings just when it is overloaded, which is when a limit would be broken. So each
// figure becomes an estimate, a range that surely holds the true value:
//
//   - A counter is cumulative, so its growth over a hole is known and only the timing is not.
//     A hole inside the window adds its growth to both ends of the range. One across an edge
//     adds it to the upper end alone. After a restart, or with no later reading, the growth
//     has no upper bound.
//   - A hit ratio h/(h+m) rises with h and falls with m, so it lies between
//     hLeast/(hLeast+mMost) and hMost/(hMost+mLeast).
//   - A gauge may have been anything while it was not read.
//
// The invariant is that a missed reading can only widen a range. It can turn Met or Missed into
// NoData, and never one into the other. The one exception is a process that the drill itself
// stopped, which had nothing to read.

// evaluate holds a bound against a window of the run.
func (j *judge) evaluate(w *record.Window, b record.Bound, total bool) evaluation {
	return evaluate(w, b, func(share bool) estimate {
		switch b.Metric.Kind() {
		case record.ServerCount:
			return j.estimateCount(w, b.Metric, total)
		case record.ServerRatio:
			return j.estimateRatio(w, b.Metric)
		case record.ServerLatency:
			return j.estimateServerLatency(w, b.Metric)
		case record.Gauge:
			return j.estimateGauge(w, b.Metric)
		}
		return estimateAsRecorded(w, b.Metric, share, total)
	})
}

// A counter is one cumulative count over a whole run.
type counter struct {
	holes    []hole // in order of time
	everRead bool
}

// A hole is a time in which a counter's intervals have no counts of their own.
type hole struct {
	from, until time.Duration
	growth      int64
	exact       bool // or else growth is only a lower bound
	reset       bool // the counter started again, and was read afterwards
}

// counter finds a count's holes once. A window cannot find them alone, since a
// gap is recorded where it ends, which may be after the window.
func (j *judge) counter(m record.Metric) *counter {
	if c, ok := j.counters[m]; ok {
		return c
	}
	c := &counter{}
	var known time.Duration // everything before this is accounted for
	unread := func(until time.Duration) {
		if until > known {
			c.holes = append(c.holes, hole{from: known, until: until})
		}
	}
	for i := range j.run.Intervals {
		in := &j.run.Intervals[i]
		_, counted := in.Counts[m]
		gap, closesGap := in.Gaps[m]
		switch {
		case counted:
			unread(in.From)
		case closesGap:
			unread(gap.From)
			c.holes = append(c.holes, hole{
				from: gap.From, until: in.Until(), growth: gap.Growth, exact: !gap.AtLeast, reset: gap.AtLeast,
			})
		default:
			continue
		}
		known, c.everRead = in.Until(), true
	}
	unread(j.run.Length())
	j.counters[m] = c
	return c
}

// totalOf estimates a count's total in a window. A hole that reaches outside the
// window may have put all of its growth inside, or none. A hole of unknown
// growth leaves no upper bound, unless harmless says that it hides nothing.
func (j *judge) totalOf(w *record.Window, m record.Metric, harmless func(hole) bool) estimate {
	n, measured := w.Total(m) // with the holes that lie wholly inside
	e := exactly(float64(n), measured)
	from, until := w.From, w.Until()
	holes := j.counter(m).holes
	first := sort.Search(len(holes), func(i int) bool { return holes[i].until > from })
	for _, h := range holes[first:] {
		if h.from >= until {
			break
		}
		if h.from < from || h.until > until {
			e.most += float64(h.growth)
		}
		e.measured = e.measured || h.exact
		if !h.exact && !harmless(h) {
			e.most = math.Inf(1)
		}
	}
	return e
}

// addIfSupplied adds a count to an estimate, unless its source never supplied it.
func (j *judge) addIfSupplied(sum estimate, w *record.Window, m record.Metric, harmless func(hole) bool) estimate {
	if !j.counter(m).everRead {
		return sum
	}
	more := j.totalOf(w, m, harmless)
	sum.least += more.least
	sum.most += more.most
	return sum
}

// estimateCount estimates a count's rate in a window, or its total.
func (j *judge) estimateCount(w *record.Window, m record.Metric, total bool) estimate {
	never := func(hole) bool { return false }
	var e estimate
	if m == record.DBWanted {
		// A limiter that a fault switches on has no counter before that, and sheds nothing.
		notYetOn := func(h hole) bool { return h.from == 0 && !h.reset && j.header.Environment.HasBuiltInCounters() }
		e = j.addIfSupplied(j.totalOf(w, record.DBDemand, never), w, record.DBShed, notYetOn)
	} else {
		e = j.totalOf(w, m, never)
	}
	if m == record.DBErrors && j.staysOverdue(w) {
		e.most, e.unanswered = math.Inf(1), true
	}
	if !total {
		perSecond := func(n float64) float64 { return n * float64(time.Second) / float64(w.Length) }
		e.least, e.most = perSecond(e.least), perSecond(e.most)
	}
	return e
}

// estimateRatio bounds a hit ratio by the fewest hits against the most misses,
// and the reverse. Across a stop that the drill itself made, it is the ratio of
// the lookups that were counted: a stopped process looks nothing up, and the cold
// start that follows is counted in full.
func (j *judge) estimateRatio(w *record.Window, m record.Metric) estimate {
	stopped := func(h hole) bool {
		return j.stoppedOnPurpose(h.from, h.until, "service_restart", "redis_kill", "redis_failover")
	}
	hitCount, missCount, others := m.HitCounts()
	hits, misses := j.totalOf(w, hitCount, stopped), j.totalOf(w, missCount, stopped)
	if !hits.measured || !misses.measured {
		return estimate{idle: hits.most+misses.most == 0}
	}
	// A proxy cannot count the clients that it refuses, whose service goes on looking keys up.
	onWire := j.header.Environment.ReadsOnWire(record.RedisErrors)
	for _, other := range others {
		misses = j.addIfSupplied(misses, w, other, func(h hole) bool { return stopped(h) && !onWire })
	}
	switch {
	case hits.most+misses.most == 0:
		return estimate{idle: true}
	case misses.most == 0:
		return exactly(1, true)
	case hits.most == 0:
		return exactly(0, true)
	}
	e := estimate{least: hits.least / (hits.least + misses.most), most: 1, measured: true}
	if !math.IsInf(hits.most, 1) {
		e.most = hits.most / (hits.most + misses.least)
	}
	return e
}

// estimateGauge lets a missed reading have been anything: any peak, or every core
// of the machine. A process that the drill had stopped has no reading to miss.
func (j *judge) estimateGauge(w *record.Window, m record.Metric) estimate {
	var stops []string
	switch m {
	case record.RedisCPU, record.RedisMemory:
		stops = []string{"redis_kill", "redis_freeze", "redis_failover"}
	case record.ServiceCPU, record.ServiceMemory, record.QueueLength:
		stops = []string{"service_restart"}
	case record.DBCPU, record.DBCPULimit, record.DBCores:
		stops = []string{"db_kill"}
	}
	var seen, missed float64 // seconds
	for _, in := range j.run.Between(w.From, w.Until()) {
		if _, ok := in.Gauges[m]; ok {
			seen += in.Length.Seconds()
		} else if !j.stoppedOnPurpose(in.From, in.Until(), stops...) {
			missed += in.Length.Seconds()
		}
	}
	e := exactly(w.Value(m))
	e.idle = seen+missed == 0
	if missed == 0 {
		return e
	}
	if m == record.DBCPU {
		// Unseen, it may have used none of its whole allowance, or all of it.
		variant, _ := j.header.Variant(j.run.Variant)
		used, allowed := w.DBCPUTime()
		unseen := variant.DBCPU * missed
		e.least, e.most = 0, 1
		if allowed > 0 {
			e.least, e.most = min(used/(allowed+unseen), 1), min((used+unseen)/(allowed+unseen), 1)
		}
		return e
	}
	e.most = math.Inf(1)
	if m.IsCPU() {
		e.least *= seen / (seen + missed)
		env := j.header.Environment
		onOtherMachine := m == record.RedisCPU && env.Redis == "url"
		if env.Cores > 0 && !onOtherMachine {
			e.most = e.least + float64(env.Cores)*missed/(seen+missed)
		}
	}
	return e
}

// stoppedOnPurpose reports whether a time span lies within a fault of one of the
// kinds. It may begin at the last reading before the fault, and end at the second
// after it, since a rate takes two.
func (j *judge) stoppedOnPurpose(from, until time.Duration, kinds ...string) bool {
	return slices.ContainsFunc(j.run.Faults, func(f record.Fault) bool {
		return slices.Contains(kinds, f.Kind) && from >= f.At-j.header.Interval && until <= f.Until+2*j.header.Interval
	})
}
