package verdict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/figure"
)

const (
	lookBack    = 3 * time.Second // how much of the run before a fault sets the normal level
	tolerance   = 0.001           // how far below that level is still normal, beyond chance
	alreadyDown = 0.5             // a level below this is nothing to return to

	// Normal must last for longHold, because a queue takes time to fill and then
	// to time out. shortHold will do when the run ends or another fault begins,
	// and for Redis errors, which show at once.
	shortHold = time.Second
	longHold  = 5 * time.Second
)

// An Impact is what one fault did.
type Impact struct {
	Fault record.Fault
	// Lost counts the requests not given a true answer from the fault's start
	// until recovery, or until the run's end unless Final.
	Lost  int64
	Final bool
	// Service is the return of availability, Redis that of lookups answered.
	Service, Redis Recovery
	// Overlaps says that a later fault began before recovery, so the figures
	// hold its harm too.
	Overlaps bool
}

// A State says whether things came back to normal.
type State string

// The states.
const (
	Recovered    State = "recovered"
	NotRecovered State = "did not recover"
	TooSoon      State = "too soon to tell"
	NotMeasured  State = figure.NoData
)

// A Recovery is the time from a fault's end until things were normal, and
// stayed so. Intervals tell only that it lies between Least and Most.
type Recovery struct {
	State State
	Least time.Duration
	Most  time.Duration // only if Recovered
	// Normal is the share of requests, or lookups, answered that it had to return to.
	Normal float64
	// AlreadyFailing says that it was under 99%, or still harmed by an earlier
	// fault, when this one began.
	AlreadyFailing bool
	// Below is how long it was under the normal level, during the fault too.
	Below time.Duration

	first, last int           // the intervals that it was judged on
	harmedUntil time.Duration // the end of the last one that was not normal
	steady      bool          // they end in a normal stretch
}

func (r Recovery) String() string {
	switch {
	case r.State == NotRecovered:
		return "did not recover in " + figure.Duration(r.Least)
	case r.State != Recovered:
		return string(r.State)
	case r.Below == 0:
		return "unharmed"
	case r.Most == 0:
		return "at once"
	}
	return "within " + figure.Duration(r.Most)
}

// A signal counts, for each interval, what was tried and what went wrong.
type signal struct {
	run        *record.Run
	tried, bad []int64
	hold       time.Duration
}

func impacts(h *record.Header, run *record.Run, streams []int) []Impact {
	if len(run.Faults) == 0 {
		return nil
	}
	service := signal{run: run, hold: max(longHold, 3*h.Timeout, 3*h.Interval)}
	redis := signal{run: run, hold: shortHold}
	for i := range run.Intervals {
		w := record.NewWindow(run.Intervals[i:i+1], streams...)
		offered := w.Count(record.Offered)
		service.tried, service.bad = append(service.tried, offered), append(service.bad, offered-w.Count(record.OK, record.NotFound))
		failed, measured := w.Total(record.RedisErrors)
		lookups := failed
		if measured {
			lookups += w.Count(record.RedisHits, record.RedisMisses)
		}
		redis.tried, redis.bad = append(redis.tried, lookups), append(redis.bad, failed)
	}
	faults := slices.SortedStableFunc(slices.Values(run.Faults), func(a, b record.Fault) int { return cmp.Compare(a.At, b.At) })
	services, redises := service.recoveries(faults), redis.recoveries(faults)
	all := make([]Impact, len(faults))
	for i, f := range faults {
		r := services[i]
		all[i] = Impact{Fault: f, Lost: service.lost(r), Final: r.steady, Service: r, Redis: redises[i]}
		all[i].Overlaps = i+1 < len(faults) && faults[i+1].At < r.harmedUntil
	}
	return all
}

func (s signal) recoveries(faults []record.Fault) []Recovery {
	all := make([]Recovery, len(faults))
	var disturbed time.Duration // until when the earlier faults did harm
	level := 1.0
	for i, f := range faults {
		first := len(s.run.Between(0, f.At+1)) - 1
		if f.At >= s.run.Length() {
			first = len(s.run.Intervals)
		}
		first = max(first, 0)
		// With no undisturbed stretch since the last fault, its level stands.
		before, ok := s.level(first, disturbed)
		if ok && before < alreadyDown {
			level = 1
		} else if ok {
			level = before
		}
		all[i] = s.follow(f, faults[i+1:], first, level)
		all[i].AlreadyFailing = ok && before < leastAvailability || first >= 2 && disturbed > f.At && s.abnormal(first-2, level)
		disturbed = max(disturbed, all[i].harmedUntil)
	}
	return all
}

// level is the share answered just before an interval, and not before a time.
// The interval next to the fault is left out if others remain: requests that
// were scheduled in it may still have been in flight.
func (s signal) level(first int, notBefore time.Duration) (float64, bool) {
	var tried, bad int64
	var seen time.Duration
	for i := first - 2; i >= 0 && seen < lookBack && s.run.Intervals[i].From >= notBefore; i-- {
		tried, bad, seen = tried+s.tried[i], bad+s.bad[i], seen+s.run.Intervals[i].Length
	}
	if i := first - 1; tried == 0 && i >= 0 && s.run.Intervals[i].From >= notBefore {
		tried, bad = s.tried[i], s.bad[i]
	}
	return 1 - float64(bad)/float64(max(tried, 1)), tried > 0
}

// abnormal allows three standard deviations of chance around the level.
func (s signal) abnormal(i int, level float64) bool {
	n := float64(s.tried[i])
	return float64(s.bad[i]) > n*(1-level+tolerance)+3*math.Sqrt(n*level*(1-level))
}

// follow walks from the fault's first interval until normal has lasted.
func (s signal) follow(f record.Fault, later []record.Fault, first int, level float64) Recovery {
	r := Recovery{State: NotMeasured, Normal: level, first: first, last: first - 1}
	var (
		since, held time.Duration // when the normal stretch began; how much of it lies after the fault's end
		total       time.Duration // all of it
		count       int           // its intervals
	)
	for i := first; i < len(s.run.Intervals); i++ {
		in := &s.run.Intervals[i]
		for len(later) > 0 && later[0].At < max(in.From, f.Until) {
			later = later[1:]
		}
		// The next fault can reach back an interval, to requests in flight.
		interfered := len(later) > 0 && later[0].At < in.Until()+in.Length
		// One that did no harm while it lasted must not be charged with the next one's.
		harmless := r.Below == 0 && held > 0 && total >= shortHold
		if count >= 2 && (held >= s.hold || interfered && (held >= shortHold || harmless)) {
			break
		}
		switch {
		case s.tried[i] == 0:
			continue
		case s.abnormal(i, level):
			r.Least, r.Below, r.harmedUntil = max(in.From-f.Until, 0), r.Below+in.Length, in.Until()
			r.last, held, total, count = i, 0, 0, 0
		default:
			if count == 0 {
				since = in.From
			}
			if count == 0 || in.From < f.Until {
				r.last = i
			}
			held, total, count = held+min(max(in.Until()-f.Until, 0), in.Length), total+in.Length, count+1
		}
		r.State = TooSoon
	}
	r.steady = count >= 2 && total >= shortHold
	switch watched := r.harmedUntil - f.Until; {
	case r.steady && held > 0:
		if r.State = Recovered; r.Below > 0 {
			r.Most = max(since-f.Until, 0)
		}
	case count == 0 && watched >= shortHold && r.Least > 0:
		r.State, r.Least = NotRecovered, watched
	case r.State == NotMeasured && slices.ContainsFunc(s.tried, func(n int64) bool { return n > 0 }):
		r.State = TooSoon
	}
	return r
}

// lost also counts the excess in the interval before: an outcome is recorded
// where its request was scheduled, which may be just ahead of the fault.
func (s signal) lost(r Recovery) (lost int64) {
	// Harm that reaches further back is not this fault's.
	if i := r.first - 1; i > 0 && !s.abnormal(i-1, r.Normal) && (r.Normal == 1 || s.abnormal(i, r.Normal)) {
		lost = s.bad[i] - int64(math.Round(float64(s.tried[i])*(1-r.Normal)))
	}
	for i := r.first; i <= r.last; i++ {
		lost += s.bad[i]
	}
	return lost
}
