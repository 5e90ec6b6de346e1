package verdict

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// An allowance is what the user's own expectations say about the requests of one
// stream in one interval. It replaces the implied rules there, and only there.
type allowance struct {
	// floor is the lowest availability that an expectation accepts, if hasFloor.
	floor    float64
	hasFloor bool
	// replacesImplied says that an expectation is about availability itself.
	replacesImplied bool
	// excused has a bit for each of excusable that an expectation allows.
	excused uint8
	// wrong and notFound say that an expectation speaks for those answers.
	wrong, notFound bool
	// checked says that some expectation, of whatever metric, is judged here.
	checked bool
}

// excusable lists the bad outcomes that an expectation can allow. The last
// three are parts of failed.
var excusable = []record.Metric{
	record.Failed, record.TimedOut, record.Degraded, record.Wrong, record.Refused, record.Reset, record.Malformed,
}

// allowanceOf says what one expectation allows in its scope.
func allowanceOf(e record.Expectation, streams int) allowance {
	a := allowance{wrong: e.Metric == record.Wrong, checked: true}
	isShare := func(l *record.Limit) bool {
		return l != nil && (l.Unit == record.Share || e.Metric == record.Availability)
	}
	outcome := slices.Index(excusable, e.Metric)
	switch m := e.Metric; {
	case (m == record.Availability || m == record.OK) && isShare(e.Above):
		a.hasFloor, a.replacesImplied, a.floor = true, true, e.Above.Value
	case outcome >= 0 && isShare(e.Below):
		a.hasFloor, a.excused, a.floor = true, 1<<outcome, 1-e.Below.Value
	case outcome >= 0 && e.Above != nil:
		a.hasFloor, a.excused = true, 1<<outcome
	case isAboutAnswers(e) && AsksForHarm(e):
		a.hasFloor, a.replacesImplied = true, true
	case m == record.NotFound:
		// Said of several streams together, it could be meant for any one of them.
		mostly := slices.ContainsFunc(e.Limits(), func(l *record.Limit) bool { return isShare(l) && l.Value >= 0.5 })
		a.notFound = mostly && (streams == 1 || len(e.Traffic) > 0)
	}
	return a
}

// isAboutAnswers reports whether an expectation counts requests by whether they were served.
func isAboutAnswers(e record.Expectation) bool {
	served := []record.Metric{record.Availability, record.OK, record.Completed, record.LostRequests, record.Recovery}
	return slices.Contains(served, e.Metric) || slices.Contains(excusable, e.Metric)
}

// with merges two allowances into one that allows whatever either does.
func (a allowance) with(other allowance) allowance {
	if other.hasFloor && (!a.hasFloor || other.floor < a.floor) {
		a.hasFloor, a.floor = true, other.floor
	}
	a.replacesImplied = a.replacesImplied || other.replacesImplied
	a.excused |= other.excused
	a.wrong = a.wrong || other.wrong
	a.notFound = a.notFound || other.notFound
	a.checked = a.checked || other.checked
	return a
}

// countExcused counts the bad requests of a stream's interval that are allowed.
func (a allowance) countExcused(counts map[record.Metric]int64) (n int64) {
	const failedBit, firstPartOfFailed = 1, 4
	for i, outcome := range excusable {
		alreadyCounted := i >= firstPartOfFailed && a.excused&failedBit != 0
		if a.excused&(1<<i) != 0 && !alreadyCounted {
			n += counts[outcome]
		}
	}
	return n
}

// allowances holds them by stream, and then by interval.
type allowances [][]allowance

// asShare restates a ceiling on a number of bad requests as a share of those offered,
// so that failed below 50/s allows the same as failed below 5% at 1,000/s. A number
// that allows no more than the implied floor does is left as it is.
func (j *judge) asShare(s scope) record.Expectation {
	e := s.expectation
	if !slices.Contains(excusable, e.Metric) || e.Below == nil || e.Below.Unit != record.Number {
		return e
	}
	w := j.window(s)
	allowed := e.Below.Value * w.Length.Seconds()
	if e.Total {
		windows := float64(w.Length) / float64(cmp.Or(e.Each, w.Length))
		allowed = (math.Ceil(e.Below.Value) - 1) * windows
	}
	share := allowed / float64(max(w.Ended(), 1))
	if share > 1-impliedFloor {
		e.Below = &record.Limit{Value: min(share, 1), Unit: record.Share}
	}
	return e
}

// collectAllowances lays each of the user's expectations over the streams and intervals of its scope.
func (j *judge) collectAllowances() allowances {
	all := make(allowances, len(j.header.Streams))
	for stream := range all {
		all[stream] = make([]allowance, len(j.run.Intervals))
	}
	for _, s := range j.userScopes() {
		a := allowanceOf(j.asShare(s), len(j.header.Streams))
		first, end := j.run.Places(s.from, s.until)
		for _, stream := range s.streams {
			for i := first; i < end; i++ {
				all[stream][i] = all[stream][i].with(a)
			}
		}
	}
	return all
}

// A cell is the requests of one stream in one interval, and what is allowed of them.
type cell struct {
	allowance
	counts   map[record.Metric]int64
	interval int // its index in the run
}

func (c cell) ended() int64  { return c.counts[record.Offered] - c.counts[record.Unfinished] }
func (c cell) served() int64 { return c.counts[record.OK] + c.counts[record.NotFound] }

// cells yields the cells of some streams in the intervals that overlap [from, until).
func (j *judge) cells(from, until time.Duration, streams []int) iter.Seq[cell] {
	return func(yield func(cell) bool) {
		first, end := j.run.Places(from, until)
		for i := first; i < end; i++ {
			recorded := j.run.Intervals[i].Streams
			for _, stream := range streams {
				if stream >= len(recorded) {
					continue
				}
				if !yield(cell{j.allowances[stream][i], recorded[stream].Counts, i}) {
					return
				}
			}
		}
	}
}
