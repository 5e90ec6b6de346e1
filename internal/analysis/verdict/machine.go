package verdict

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A machine that is too slow or busy.
//
// The reference service and its servers share the machine with the generator, and can starve
// while the generator keeps time. This file works out from the machine's gauges by how much
// starvation may have delayed the requests of each interval. machine_blame.go then judges a check
// again without that delay and what came of it. A miss that remains is the service's.
//
// A user's own service is never excused. It may run elsewhere, and if it fills this machine,
// that is a finding. Nor is a record without the gauges.

// All in cores.
const (
	// spareCores is the idle time below which a thread that wakes will often find no core.
	spareCores = 0.3
	// withheldCores is the steal and throttling that starve a machine, however idle it looks.
	withheldCores = 0.2
	// backlogWait is the waiting at which work is taken to come faster than it is done.
	backlogWait = 0.5
)

const (
	// backlogShare is the share of the machine's work that, if it is the drill's own, means a backlog
	// too. Goroutines then wait inside the process, where the kernel does not see them.
	backlogShare = 0.75
	// scaleHeadroom is the share of what the machine managed that a suggested scale asks of it.
	scaleHeadroom = 0.5
)

// A machineLoad is the machine's gauges over some time, in cores.
type machineLoad struct {
	busy, idle, waiting, withheld float64
	own                           float64 // of busy: the generator, the service and its servers
}

func machineLoadOf(intervals []record.Interval) (load machineLoad, known bool) {
	w := record.NewWindow(intervals)
	load.idle, known = w.Value(record.MachineIdle)
	load.busy, _ = w.Value(record.MachineCPU)
	load.waiting, _ = w.Value(record.CPUWait)
	load.withheld, _ = w.Value(record.CPUWithheld)
	for _, m := range []record.Metric{record.HarnessCPU, record.ServiceCPU, record.RedisCPU, record.DBCores} {
		cores, _ := w.Value(m)
		load.own += cores
	}
	return load, known
}

func (l machineLoad) starved() bool { return l.idle < spareCores || l.withheld >= withheldCores }

// backlogged reports whether the drill wanted more processor time than it got, so that delays add up.
func (l machineLoad) backlogged() bool {
	return l.starved() && (l.waiting+l.withheld >= backlogWait || l.own >= backlogShare*l.busy)
}

func (l machineLoad) String() string {
	text := fmt.Sprintf("%.2f cores of %.3g were idle, and the drill got %.2f and waited for %.2f more",
		l.idle, l.busy+l.idle, l.own, l.waiting)
	if l.withheld >= withheldCores {
		text += fmt.Sprintf(", while a CPU quota or the hypervisor withheld %.2f", l.withheld)
	}
	return text
}

// A starvation is what the machine may have done to one interval.
type starvation struct {
	*record.Interval
	starved    bool
	backlogged bool // now, or so lately that the backlog may remain
	// delay is the most that it may have added to the latency of a request that was due in the interval.
	delay time.Duration
}

// findStarvation gives an entry for each interval of a run, or none if the machine cannot be blamed.
func (j *judge) findStarvation() []starvation {
	h, run := j.header, j.run
	if !h.Environment.SharesMachine() {
		return nil
	}
	// A reading is the mean since the one before, so it stands for those that were missed too.
	loads := make([]machineLoad, len(run.Intervals))
	measured := 0
	for i := range run.Intervals {
		load, known := machineLoadOf(run.Intervals[i : i+1])
		for ; known && measured <= i; measured++ {
			loads[measured] = load
		}
	}
	if measured == 0 {
		return nil
	}

	all := make([]starvation, len(run.Intervals))
	_, readsRedis := record.NewWindow(run.Intervals).Value(record.RedisCPU)
	var backlog time.Duration
	for i, load := range loads {
		s := starvation{Interval: &run.Intervals[i], starved: i < measured && load.starved()}
		// The servers' own waits are not measured, but a Redis that starves misses its readings.
		_, redisAnswered := s.Gauges[record.RedisCPU]
		redisStarved := readsRedis && !redisAnswered && !j.underFault(s.Interval)
		stillQueued := backlog > 0 && s.Gauges[record.QueueLength] > 0
		if s.starved && (load.backlogged() || redisStarved || databaseShortOfCPU(run, s.Interval) || stillQueued) {
			backlog = min(backlog+s.Length, stallEffect*h.Timeout)
			s.delay, s.backlogged = stallEffect*backlog, true
		} else {
			s.delay, s.backlogged = stallEffect*backlog, backlog > 0
			backlog = max(backlog-s.Length, 0) // it drains in as long as it took to build
		}
		if s.starved {
			lost := time.Duration((load.waiting + load.withheld) * float64(s.Length))
			s.delay = max(s.delay, stallEffect*lost)
		}
		all[i] = s
	}
	// A request that is still in the service when a backlog begins waits for that too.
	for i := len(all) - 2; i >= 0; i-- {
		if next := all[i+1]; next.starved && next.backlogged {
			all[i].delay = max(all[i].delay, next.delay)
		}
	}
	var longest time.Duration
	for i := range all {
		// If every request was turned away with an error, the interval before tells of the queue.
		longest = cmp.Or(longestWait(h, all[i].Interval), longest)
		all[i].delay = min(all[i].delay, longest)
	}
	return all
}

// longestWait is the latency of an interval's slowest request. One that was refused
// met a queue of unknown length, and counts as a timeout.
func longestWait(h *record.Header, in *record.Interval) (longest time.Duration) {
	for _, s := range in.Streams {
		if s.Counts[record.Refused]+s.Counts[record.TimedOut]+s.Counts[record.Unsent] > 0 {
			return h.Timeout
		}
		longest = max(longest, s.Latency.Max())
	}
	return min(longest, h.Timeout)
}

// starvationIn gives the entries of the intervals that overlap some time.
func (j *judge) starvationIn(from, until time.Duration) []starvation {
	return slices.DeleteFunc(slices.Clone(j.starvation), func(s starvation) bool {
		return s.Until() <= from || s.From >= until
	})
}

func longestDelay(span []starvation) (longest time.Duration) {
	for _, s := range span {
		longest = max(longest, s.delay)
	}
	return longest
}

// machineEvidence says how the machine was starved in some time. It says nothing if it was not, or
// if that delayed no request by more than max_lag, which is what the user allows the machine.
func (j *judge) machineEvidence(from, until time.Duration) string {
	if longestDelay(j.starvationIn(from, until)) <= maxLag(j.header) {
		return ""
	}
	starved := starvedIntervals(j.starvationIn(from, until))
	if len(starved) == 0 { // the delay came from just outside
		from, until = max(from-stallEffect*j.header.Timeout, 0), min(until+j.header.Interval, j.run.Length())
		starved = starvedIntervals(j.starvationIn(from, until))
	}
	load, known := machineLoadOf(starved)
	if !known { // the reading that covers this time came after it
		return "it had no processor time to spare in " + format.Span(from, until)
	}
	return fmt.Sprintf("for %s of %s, %s%s", format.Duration(record.NewWindow(starved).Length),
		format.Span(from, until), load, databaseEvidence(j.run, starved))
}

func starvedIntervals(span []starvation) (intervals []record.Interval) {
	for _, s := range span {
		if s.starved {
			intervals = append(intervals, *s.Interval)
		}
	}
	return intervals
}

// suggestScale gives the largest scale that the scenario accepts and the machine should manage.
// Failing that it gives the smallest that is accepted, or 0 if none is.
func (j *judge) suggestScale() (suggested float64) {
	wanted := j.header.Environment.Scale * j.shareManaged() * scaleHeadroom
	for i, scale := range j.header.SmallerScales {
		if i == 0 || scale <= wanted {
			suggested = scale
		}
	}
	return suggested
}

// shareManaged estimates how much of the load the machine had time for, in the second that was worst.
// That is the share of the processor time wanted that the drill got, or of the requests that
// the service took up, whichever is less.
func (j *judge) shareManaged() float64 {
	least := 1.0
	for w := range Windows(j.run.Intervals, time.Second) {
		load, known := machineLoadOf(j.run.Between(w.From, w.Until()))
		if !known || !load.starved() {
			continue
		}
		if load.own > 0 {
			least = min(least, load.own/(load.own+max(load.waiting, load.withheld)))
		}
		if turnedAway, ok := w.Share(record.Refused, record.Unsent); ok {
			least = min(least, 1-turnedAway)
		}
	}
	return least
}

// blameMachine puts first among an invalid run's reasons that the machine was the limit, if it was.
// The evidence is from the time of the first check that it spoilt, or else from the whole run.
func (r *Run) blameMachine(j *judge) {
	if r.Verdict != Invalid {
		return
	}
	if i := slices.IndexFunc(r.Checks, func(c Check) bool { return c.machineBlame != "" }); i >= 0 {
		r.machineEvidence = r.Checks[i].machineBlame
	} else if r.Overloaded {
		r.machineEvidence = j.machineEvidence(0, j.run.Length())
	}
	if r.machineEvidence != "" {
		r.Starved, r.Overloaded, r.suggestedScale = true, true, j.suggestScale()
		r.Reasons = slices.Insert(r.Reasons, 0, r.machineReason())
	}
}

func (r *Run) machineReason() string {
	advice := fmt.Sprintf("free the machine, or try --scale %v", r.suggestedScale)
	if r.suggestedScale == 0 {
		advice = "free the machine or use a faster one, since this scenario accepts no smaller scale"
	}
	return fmt.Sprintf("this machine was too slow or busy to judge the service: %s; %s", r.machineEvidence, advice)
}

// agreeOnScale makes all the starved runs offer the smallest of their scales, since a command takes only one.
func agreeOnScale(runs []Run) {
	smallest := math.Inf(1)
	for _, r := range runs {
		if r.Starved {
			smallest = min(smallest, r.suggestedScale)
		}
	}
	for i := range runs {
		if r := &runs[i]; r.Starved {
			r.suggestedScale = smallest
			r.Reasons[0] = r.machineReason()
		}
	}
}
