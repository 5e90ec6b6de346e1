package verdict

// Fault impact and recovery.
//
// What a fault did is worked out from the record's intervals, in four steps. They are taken
// twice: for the generator's requests, and for the service's Redis lookups.
//
//  1. Where its harm can begin. An outcome is recorded in the interval where its
//     request was scheduled, so a fault reaches back to the requests that were
//     still waiting when it began (timeline.lookback).
//  2. What is normal: the share answered, and the latency, in the few seconds
//     before that. While an earlier fault is still doing harm, the baseline from
//     before that one stands (impact_baseline.go).
//  3. Which intervals are harmed: those that lose more requests than chance
//     explains, or are much slower than the baseline (impact_harm.go).
//  4. Where it ends. A fault answers for all harm until the next fault, however
//     late the harm comes. If things are not normal by then, it answers for what
//     follows too, since the two cannot be told apart (timeline.follow).
//
// Recovery is the time from the fault's end to the end of the last harm. The invariants:
//
//   - Recovered needs evidence: healthy traffic after the last harm, for steadyTime. A run that
//     ends sooner gives TooSoon, and an interval with no traffic shows nothing either way.
//   - A relapse undoes a recovery, since it is the last harm that counts and not the first calm.
//   - A service that was down before the fault does not recover by being down after it (downShare).
//   - The true time lies between Least and Most, and a limit is met only if all of that range meets it.

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

const (
	// Normal must last this long, and for this many intervals, to be believed.
	steadyTime      = time.Second
	steadyIntervals = 2

	// minLookback allows for a pause of the machine just as a fault begins.
	minLookback = 100 * time.Millisecond
)

// An Impact is what one fault did.
type Impact struct {
	Fault record.Fault
	// Lost counts the requests not given a true answer, from those that were
	// waiting when the fault began until the next fault or the run's end. It is
	// Final unless requests were still being lost when the record ends.
	Lost  int64
	Final bool
	// Service is the return of availability and latency, Redis that of lookups answered.
	Service, Redis Recovery
	// Overlaps says that a later fault began before recovery, so the figures
	// hold its harm too.
	Overlaps bool

	availability State // as Service.State, but whatever the latency
}

// A State says whether things came back to normal.
type State string

// The states.
const (
	Recovered    State = "recovered"
	NotRecovered State = "did not recover"
	TooSoon      State = "too soon to tell"
	NotMeasured  State = format.NoData
	// NotLifted is for a fault that was in force when the record broke off.
	NotLifted State = "fault not lifted"
	// NoNormal is for slow answers after a fault that no healthy time came before.
	NoNormal State = "normal latency unknown"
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
	// Below is how long it was harmed, during the fault too. Slow is the part of
	// that in which requests were answered as usual, but slowly.
	Below, Slow time.Duration

	end         int           // the first interval that the fault does not answer for
	harmedUntil time.Duration // the end of the last harmed interval
	endsSlow    bool          // that interval was slow, and no worse
	steady      bool          // it has been healthy for steadyTime since
}

func (r Recovery) String() string {
	switch {
	case r.State == NotRecovered && r.endsSlow:
		return "did not recover in " + format.Duration(r.Least) + ": still slow"
	case r.State == NotRecovered:
		return "did not recover in " + format.Duration(r.Least)
	case r.State != Recovered:
		return string(r.State)
	case r.Below == 0:
		return "unharmed"
	case r.Most == 0:
		return "at once"
	}
	return "within " + format.Duration(r.Most)
}

// impacts gives the impact of each fault on some streams, in the order that the
// faults began.
func impacts(h *record.Header, run *record.Run, streams []int) []Impact {
	if len(run.Faults) == 0 {
		return nil
	}
	faults := slices.SortedStableFunc(slices.Values(run.Faults), func(a, b record.Fault) int {
		return cmp.Compare(a.At, b.At)
	})
	requests := requestTimeline(h, run, streams)
	outcomes := requests.outcomes(faults)
	lookups := lookupTimeline(h, run).outcomes(faults)

	all := make([]Impact, len(faults))
	for i, f := range faults {
		o := outcomes[i]
		all[i] = Impact{
			Fault: f, Lost: o.lost, Final: o.availability.steady,
			Service: o.overall, Redis: lookups[i].overall, availability: o.availability.State,
			Overlaps: i+1 < len(faults) && faults[i+1].At < o.overall.harmedUntil,
		}
	}
	return all
}

// A sample is one interval of requests, or of lookups.
type sample struct {
	from, until  time.Duration
	tried, lost  int64
	timedOut     int64
	latency, lag record.Histogram // empty for lookups
}

func (s sample) length() time.Duration { return s.until - s.from }

// A timeline is a run's samples, one for each interval.
type timeline struct {
	samples []sample
	timeout time.Duration
	// quietGap is how much normal time separates one episode of losses from the
	// next. It is long for requests, as a queue takes time to fill and time out.
	quietGap time.Duration
	// polled says that the counts are read from a server as each interval ends.
	// A late reading puts some of an interval's counts in the one before.
	polled bool
}

func requestTimeline(h *record.Header, run *record.Run, streams []int) timeline {
	t := timeline{timeout: h.Timeout, quietGap: max(5*time.Second, 3*h.Timeout, 3*h.Interval)}
	for i := range run.Intervals {
		w := record.NewWindow(run.Intervals[i:i+1], streams...)
		tried := w.Ended()
		t.samples = append(t.samples, sample{
			from: w.From, until: w.Until(),
			tried: tried, lost: tried - w.Count(record.OK, record.NotFound), timedOut: w.Count(record.TimedOut),
			latency: w.Latency(), lag: w.Lag(),
		})
	}
	return t
}

func lookupTimeline(h *record.Header, run *record.Run) timeline {
	t := timeline{quietGap: max(steadyTime, steadyIntervals*h.Interval), polled: true}
	for _, in := range run.Intervals {
		s := sample{from: in.From, until: in.Until()}
		if h.Environment.ReadsOnWire(record.RedisErrors) {
			// The wire does not show the lookups that an open breaker skips, so it would date recovery too early.
			t.samples = append(t.samples, s)
			continue
		}
		if failed, measured := in.Counts[record.RedisErrors]; measured {
			s.lost = failed
			s.tried = failed + in.Counts[record.RedisHits] + in.Counts[record.RedisMisses]
		} else if gap, ends := in.Gaps[record.RedisErrors]; ends {
			// Errors whose time is unknown are put as late as they can have been.
			s.lost, s.tried = gap.Growth, gap.Growth
		}
		t.samples = append(t.samples, s)
	}
	return t
}

// at gives the sample that holds an instant, or len(samples) after the last.
func (t timeline) at(instant time.Duration) int {
	return sort.Search(len(t.samples), func(i int) bool { return t.samples[i].until > instant })
}

// An outcome is what one fault did to a timeline.
type outcome struct {
	availability Recovery // judged by losses alone
	overall      Recovery // judged by latency too
	lost         int64
}

// outcomes judges faults in the order that they began, carrying the baseline from each to the next.
func (t timeline) outcomes(faults []record.Fault) []outcome {
	all := make([]outcome, len(faults))
	usual := assumedBaseline()
	var losingUntil, harmedUntil time.Duration // by the faults so far
	for i, f := range faults {
		exposed := t.at(f.At - t.lookback(f))
		before := t.baselineSamples(f, exposed, losingUntil)
		usual = usual.withLossesOf(before)
		healthy := t.baselineSamples(f, exposed, harmedUntil)
		if len(healthy) == 0 && !usual.latency.known {
			// A slow service's waiting requests may be all that there is to go by.
			healthy = t.baselineSamples(f, t.at(f.At), harmedUntil)
		}
		usual = usual.withLatencyOf(healthy)

		o := outcome{
			availability: t.follow(f, faults[i+1:], usual.ignoringLatency()),
			overall:      t.follow(f, faults[i+1:], usual),
		}
		o.lost = t.lost(f, o.availability, usual)
		slowAfterwards := o.overall.harmedUntil > max(o.availability.harmedUntil, f.Until)
		if slowAfterwards && !usual.latency.known {
			o.overall = o.availability
			o.overall.State = NoNormal
		}
		stillLosing := losingUntil > f.At && exposed > 0 && usual.isLosing(t.samples[exposed-1])
		o.overall.AlreadyFailing = stillLosing || answeredShare(before) < impliedFloor
		all[i] = o

		losingUntil = max(losingUntil, o.availability.harmedUntil)
		harmedUntil = max(harmedUntil, o.overall.harmedUntil)
	}
	return all
}

// lookback is how long before a fault a request can have been scheduled, and still
// be waiting when it begins. The record holds no latency for a failed request,
// so this goes by the slowest recent answer, doubled because a queue may grow.
func (t timeline) lookback(f record.Fault) time.Duration {
	if t.polled {
		return minLookback
	}
	var slowest time.Duration
	for _, s := range t.samples[t.at(f.At-t.timeout-baselineTime):t.at(f.At)] {
		if answers := s.latency.Count() - s.timedOut; answers > 0 {
			// The timeouts are the top of the histogram, so this is the slowest answer.
			slowest = max(slowest, s.latency.Percentile(100*float64(answers)/float64(s.latency.Count())))
		}
	}
	return min(max(2*slowest, minLookback), t.timeout)
}

// firstExposed gives the earliest sample whose losses can be a fault's doing. It
// stops at one that lost more requests than can have been waiting.
func (t timeline) firstExposed(f record.Fault, usual baseline) int {
	earliest := f.At - t.lookback(f)
	first := t.at(f.At)
	for ; first > t.at(earliest); first-- {
		s := t.samples[first-1]
		waiting := float64(s.until-max(earliest, s.from)) / float64(s.length())
		if !t.polled && exceeds(s.lost, s.tried, usual.lossRate+waiting, nearSigmas) {
			break
		}
	}
	return first
}

// follow judges a fault up to the next fault that began after a recovery, or else to the end of the run.
func (t timeline) follow(f record.Fault, later []record.Fault, usual baseline) Recovery {
	for _, next := range later {
		if next.At <= f.Until {
			continue
		}
		end := t.firstExposed(next, usual)
		if end == 0 || usual.isSurelyLosing(t.samples[end-1:end]) {
			continue // plainly not normal, which spares judging all that came before
		}
		r := t.recovery(f, end, usual)
		// A fault that did harm must be seen to be over. One that did none is not
		// charged with the next one's, however soon that comes.
		sinceLifted := t.samples[end-1].until - f.Until
		if r.State == Recovered && (r.Below == 0 || sinceLifted >= steadyTime) {
			return r
		}
	}
	return t.recovery(f, len(t.samples), usual)
}

// recovery judges a fault by the samples before end.
func (t timeline) recovery(f record.Fault, end int, usual baseline) Recovery {
	r := Recovery{Normal: 1 - usual.lossRate, end: end}
	first := min(t.at(f.At), end)

	// The healthy samples after the last harm. A sample with no traffic shows nothing.
	var healthy []sample
	for i, h := range t.harm(f, first, end, usual) {
		s := t.samples[first+i]
		switch {
		case h != unharmed:
			r.Below += s.length()
			r.Least, r.harmedUntil, r.endsSlow = max(s.from-f.Until, 0), s.until, h == slow
			if h == slow {
				r.Slow += s.length()
			}
			healthy = healthy[:0]
		case s.tried > 0:
			healthy = append(healthy, s)
		}
	}
	r.steady = len(healthy) >= steadyIntervals && totalLength(healthy) >= steadyTime && !f.InForce
	// A brief fault may have harmed only the requests that were already waiting when it began.
	for _, s := range t.samples[min(t.firstExposed(f, usual), first):first] {
		if r.Below == 0 && usual.isLosing(s) {
			r.Below, r.harmedUntil = s.length(), s.until
		}
	}

	harmedAfterwards := r.harmedUntil - f.Until
	switch {
	case !slices.ContainsFunc(t.samples, func(s sample) bool { return s.tried > 0 }):
		r.State = NotMeasured
	case f.InForce:
		r.State = NotLifted
	case r.steady && healthy[len(healthy)-1].until > f.Until:
		r.State = Recovered
		if r.Below > 0 {
			r.Most = max(healthy[0].from-f.Until, 0)
		}
	case len(healthy) == 0 && harmedAfterwards >= steadyTime && r.Least > 0:
		r.State, r.Least = NotRecovered, harmedAfterwards
	default:
		r.State = TooSoon
	}
	return r
}

// lost counts every loss from a fault's start until recovery. Of the requests
// that were waiting before it, and of those after recovery, it counts the
// losses beyond the normal rate.
func (t timeline) lost(f record.Fault, r Recovery, usual baseline) int64 {
	first := t.at(f.At)
	end := max(r.end, first)
	lastInstant := max(f.At, f.Until-1, r.harmedUntil-1)
	recovered := min(t.at(lastInstant)+1, end)

	_, during := totals(t.samples[first:recovered])
	exposed := t.firstExposed(f, usual)
	waiting := usual.excessLosses(t.samples[exposed:first])
	if exposed > 0 && usual.isSurelyLosing(t.samples[exposed-1:exposed]) {
		waiting = 0 // the losses began too early to be this fault's
	}
	afterwards := usual.excessLosses(t.samples[recovered:end])
	return waiting + during + afterwards
}

func totals(samples []sample) (tried, lost int64) {
	for _, s := range samples {
		tried += s.tried
		lost += s.lost
	}
	return tried, lost
}

func totalLength(samples []sample) (length time.Duration) {
	for _, s := range samples {
		length += s.length()
	}
	return length
}
