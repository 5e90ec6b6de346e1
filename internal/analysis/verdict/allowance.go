package verdict

import (
	"cmp"
	"math"
	"slices"

	"github.com/cachedrill/cachedrill/record"
)

// An allowance is what the user's own expectations say about the requests of one
// stream in one interval. It replaces the implied rules there, and only there.
type allowance struct {
	// least is the lowest availability that an expectation accepts, if any bears on it.
	least float64
	bears bool
	// replaced says that an expectation is about availability itself.
	replaced bool
	// excused has a bit for each of excusable that an expectation allows.
	excused uint8
	// wrong and notFound say that an expectation speaks for those answers.
	wrong, notFound bool
	// watched says that some expectation, of whatever metric, is judged here.
	watched bool
}

// excusable lists the bad outcomes that an expectation can allow. The last
// three are parts of failed.
var excusable = []record.Metric{
	record.Failed, record.TimedOut, record.Degraded, record.Wrong, record.Refused, record.Reset, record.Malformed,
}

// allowanceOf says what one expectation allows in its scope.
func allowanceOf(e record.Expectation, streams int) allowance {
	a := allowance{wrong: e.Metric == record.Wrong, watched: true}
	isShare := func(l *record.Limit) bool {
		return l != nil && (l.Unit == record.Share || e.Metric == record.Availability)
	}
	outcome := slices.Index(excusable, e.Metric)
	switch m := e.Metric; {
	case (m == record.Availability || m == record.OK) && isShare(e.Above):
		a.bears, a.replaced, a.least = true, true, e.Above.Value
	case outcome >= 0 && isShare(e.Below):
		a.bears, a.excused, a.least = true, 1<<outcome, 1-e.Below.Value
	case outcome >= 0 && e.Above != nil:
		a.bears, a.excused = true, 1<<outcome
	case isAboutAnswers(e) && AsksForHarm(e):
		a.bears, a.replaced = true, true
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

// with allows whatever either does.
func (a allowance) with(other allowance) allowance {
	if other.bears && (!a.bears || other.least < a.least) {
		a.bears, a.least = true, other.least
	}
	a.replaced = a.replaced || other.replaced
	a.excused |= other.excused
	a.wrong = a.wrong || other.wrong
	a.notFound = a.notFound || other.notFound
	a.watched = a.watched || other.watched
	return a
}

// excuses counts the bad requests of a stream's interval that are allowed.
func (a allowance) excuses(counts map[record.Metric]int64) (n int64) {
	const allFailed, firstPartOfFailed = 1, 4
	for i, outcome := range excusable {
		alreadyCounted := i >= firstPartOfFailed && a.excused&allFailed != 0
		if a.excused&(1<<i) != 0 && !alreadyCounted {
			n += counts[outcome]
		}
	}
	return n
}

// allowances holds them by stream, and then by interval. A stream with none is absent.
type allowances map[int][]allowance

func (all allowances) at(stream, interval int) allowance {
	if row := all[stream]; row != nil {
		return row[interval]
	}
	return allowance{}
}

// asShare restates a ceiling on a number of bad requests as a share of those offered,
// so that failed below 50/s allows the same as failed below 5% at 1,000/s. A number
// that allows no more than the implied floor does is left as it is.
func (j *judge) asShare(s scope) record.Expectation {
	e := s.of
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
	if share > 1-leastAvailability {
		e.Below = &record.Limit{Value: min(share, 1), Unit: record.Share}
	}
	return e
}

func (j *judge) collectAllowances() allowances {
	all := allowances{}
	for _, e := range j.variant.Expect {
		for _, s := range j.scopesOf(e) {
			a := allowanceOf(j.asShare(s), len(j.h.Streams))
			first, end := j.run.Places(s.from, s.until)
			for _, stream := range s.streams {
				if all[stream] == nil {
					all[stream] = make([]allowance, len(j.run.Intervals))
				}
				for i := first; i < end; i++ {
					all[stream][i] = all[stream][i].with(a)
				}
			}
		}
	}
	return all
}

// eachCell visits the counts of each of a window's streams in each of its intervals.
func (j *judge) eachCell(w *record.Window, streams []int, visit func(map[record.Metric]int64, allowance)) {
	first, end := j.run.Places(w.From, w.From+w.Length)
	for i := first; i < end; i++ {
		recorded := j.run.Intervals[i].Streams
		for _, stream := range streams {
			if stream < len(recorded) {
				visit(recorded[stream].Counts, j.allowances.at(stream, i))
			}
		}
	}
}
