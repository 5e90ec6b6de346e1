package verdict

import (
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// estimateServerLatency bounds a mean by the least waiting over the most replies, and the reverse. A command
// that failed, or is overdue as the window ends, may never be answered, so the mean then has no upper bound.
func (j *judge) estimateServerLatency(w *record.Window, m record.Metric) estimate {
	never := func(hole) bool { return false }
	waitCount, replyCount, failureCounts := m.WaitCounts()
	waited, replies := j.totalOf(w, waitCount, never), j.totalOf(w, replyCount, never)
	var failures estimate
	for _, count := range failureCounts {
		failures = j.addIfSupplied(failures, w, count, never)
	}
	overdue, knowsOverdue := j.overdueAtEnd(w, m)
	switch {
	case !replies.measured:
		return estimate{}
	case replies.least == 0 && overdue:
		return estimate{most: math.Inf(1), measured: true, unanswered: true}
	case replies.least == 0: // silence is idleness only where a wait would have shown
		return estimate{idle: knowsOverdue && replies.most+failures.most == 0}
	}
	microsecond := time.Microsecond.Seconds()
	e := estimate{
		least: waited.least * microsecond / replies.most, most: waited.most * microsecond / replies.least, measured: true,
	}
	if failures.most > 0 || overdue {
		e.most, e.unanswered = math.Inf(1), failures.least > 0 || overdue
	}
	return e
}

// overdueAtEnd reports whether the server of a latency owed an overdue answer as a window ended.
func (j *judge) overdueAtEnd(w *record.Window, m record.Metric) (overdue, known bool) {
	intervals := j.run.Between(w.From, w.Until())
	if m != record.DBLatency || len(intervals) == 0 {
		return false, false
	}
	connections, known := intervals[len(intervals)-1].Gauges[record.DBOverdue]
	return connections > 0, known
}

// staysOverdue reports whether the database was overdue from the end of a window to that of the run.
// The queries that waited were then never seen to end, and are not in db_errors.
func (j *judge) staysOverdue(w *record.Window) bool {
	overdue, _ := j.overdueAtEnd(w, record.DBLatency)
	caughtUp := func(in record.Interval) bool {
		connections, known := in.Gauges[record.DBOverdue]
		return known && connections == 0
	}
	return overdue && !slices.ContainsFunc(j.run.Between(w.Until(), j.run.Length()), caughtUp)
}
