package verdict

import (
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// Which results a starved machine can explain. machine.go says how much it delayed each interval.
//
// Starvation makes requests slow, and in the end makes them time out or find the queue full. It
// makes lookups in Redis time out, which sends them to the database. It never makes an answer
// wrong, and never asks the database for keys that a mitigation would have turned away. So a result
// is put down to it only if those effects, at their largest, cover the whole distance to the limit.
//
// A service that collapses also fills the machine. Where the database was asked for more than it can
// do, it would have collapsed on any machine, and so is not excused.

// lossMetrics count the requests that were not served.
var lossMetrics = []record.Metric{record.Failed, record.TimedOut, record.Refused, record.Degraded, record.LostRequests}

// discountMachine takes a check's result away, as NoData, if the machine may have caused it.
// That is a miss, or harm that was expected and seen.
func (j *judge) discountMachine(c *Check) {
	if j.starvation == nil {
		return
	}
	kind := c.Expectation.Metric.Kind()
	if c.Status == NoData && c.readingsMissing {
		c.machineBlame = j.machineEvidence(c.From, c.Until) // a starved server answers its probe late
		return
	}
	isHarm := c.Status == Met && AsksForHarm(c.Expectation)
	if c.Status != Missed && !isHarm || !c.Measured && kind != record.OfFault {
		return
	}
	from, until := c.From, c.Until
	if kind == record.OfFault {
		until = j.run.Length() // a fault's harm may outlast it
	}
	evidence := j.machineEvidence(from, until)
	if evidence == "" {
		return
	}
	span := j.starvationIn(from, until)
	if isHarm && j.machineCausedHarm(*c, span) || !isHarm && j.machineCausedMiss(*c, span) {
		c.Status, c.machineBlame = NoData, evidence
		c.Found = "no data: " + c.Found + ", but this machine was too slow or busy then"
	}
}

func (j *judge) machineCausedMiss(c Check, span []starvation) bool {
	expectsHarm := slices.ContainsFunc(j.variant.Expect, AsksForHarm)
	e := c.Expectation
	// A database that was full for a second may still have been starved of its allowance in the others.
	if !expectsHarm && e.Metric != record.DBCPU && j.databaseOverloaded(span, time.Second) {
		return false
	}
	limit := e.Above
	if e.Below != nil && (e.Above == nil || c.Value > e.Above.Value) {
		limit = e.Below
	}
	return j.machineCovers(c, span, limit.Value, limit == e.Below)
}

// machineCausedHarm reports whether expected harm may be the machine's alone. Harm in a fault's time,
// or behind an overloaded database, has a cause of its own.
func (j *judge) machineCausedHarm(c Check, span []starvation) bool {
	e := c.Expectation
	limit := e.Limits()[0].Value // harm has only one
	if kind := e.Metric.Kind(); kind == record.ServerCount || kind == record.ServerRatio {
		return j.serverFigureWithin(c, limit, j.starvedLookups(span), 0)
	}
	if e.Metric.Kind() == record.OfFault || j.databaseOverloaded(span, j.header.Interval) {
		return false
	}
	for i := range span {
		if j.followsFault(span[i].Interval) {
			span[i].delay = 0
		}
	}
	return j.machineCovers(c, span, limit, e.Above != nil)
}

// machineCovers reports whether starvation can account for the distance from a check's value to a limit.
func (j *judge) machineCovers(c Check, span []starvation, limit float64, tooHigh bool) bool {
	m := c.Expectation.Metric
	streams, _ := j.header.StreamIndexes(c.Expectation.Traffic)
	w := record.NewWindow(j.run.Between(span[0].From, span[len(span)-1].Until()), streams...)
	distance, delay := math.Abs(c.Value-limit), longestDelay(span)
	// A delay moves work out of one window and into the next.
	moved := delay.Seconds() / (w.Length + delay).Seconds()
	lost := j.lostToMachine(span, streams)
	switch {
	case m.IsLatency():
		return tooHigh && j.fastEnoughUnstarved(span, streams, m, limit)
	case c.impliedBy != "":
		return j.meetsFloorUnstarved(c, span, streams)
	case m == record.StaleMax:
		return tooHigh && distance < delay.Seconds()
	case m == record.DBCPU: // a starved database cannot use its allowance
		return !tooHigh && distance < shareBacklogged(span)
	case m == record.QueueLength:
		offered, _ := w.Value(record.Offered)
		return tooHigh && distance < offered*delay.Seconds()
	case m == record.Recovery, m == record.RedisRecovery:
		return tooHigh && j.recoversUnstarved(c, limit)
	case m == record.LostRequests:
		return tooHigh && distance < float64(lost)
	case slices.Contains(lossMetrics, m):
		return tooHigh && distance < inUnitOf(c, w, min(lost, w.Count(m)))
	case m == record.Availability, m == record.OK, m == record.NotFound:
		return !tooHigh && lost > 0 && distance <= inUnitOf(c, w, lost)
	case m == record.Completed:
		return distance < inUnitOf(c, w, lost)+moved*max(c.Value, limit)
	case tooHigh && j.absentKeysReach(c, limit, moved):
		return false
	case m.Kind() == record.ServerCount, m.Kind() == record.ServerRatio:
		// A request that was lost made no lookup, or left its key unfilled for the next to miss.
		recent := j.starvationIn(c.From-j.header.Timeout, c.Until)
		return j.serverFigureWithin(c, limit, j.lostToMachine(recent, nil)+j.starvedLookups(span), moved)
	}
	return false
}

// absentKeysReach reports whether reads of keys that do not exist would by themselves take the database's
// load to a limit. Unless a mitigation remembers what is absent, they reach it on any machine. A share
// of them may have been moved from another time, and any retry may be the machine's doing.
func (j *judge) absentKeysReach(c Check, limit, moved float64) bool {
	reads := []record.Metric{record.DBDemand, record.DBWanted, record.DBQueries}
	if !slices.Contains(reads, c.Expectation.Metric) || j.mayRememberAbsence(c.Until) {
		return false
	}
	w := record.NewWindow(j.run.Between(c.From, c.Until))
	absentShare := float64(w.Count(record.DBNotFound)) / float64(max(w.Count(record.DBQueries), 1))
	return c.Value*absentShare*(1-moved)-inUnitOf(c, w, w.Count(record.Retries)) >= limit
}

// mayRememberAbsence reports whether bloom or null_cache may have been on before some time. Starvation can
// defeat either. The record does not say which mitigation a fault enabled, so any counts.
func (j *judge) mayRememberAbsence(until time.Duration) bool {
	enabled := slices.ContainsFunc(j.run.Faults, func(f record.Fault) bool { return f.Kind == "enable" && f.At < until })
	return enabled || slices.Contains(j.variant.Mitigations, "bloom") ||
		slices.Contains(j.variant.Mitigations, "null_cache")
}

// serverFigureWithin reports whether a server's count or hit ratio would reach a limit if some
// requests had gone another way, and a share of a count had come at another time.
func (j *judge) serverFigureWithin(c Check, limit float64, requests int64, moved float64) bool {
	w, m := record.NewWindow(j.run.Between(c.From, c.Until)), c.Expectation.Metric
	distance := math.Abs(c.Value - limit)
	if m.Kind() == record.ServerRatio {
		hits, misses, others := m.HitCounts()
		return distance*float64(w.Count(hits, misses)+w.Count(others...)) < float64(requests)
	}
	return distance < inUnitOf(c, w, requests)+moved*max(c.Value, limit)
}

// fastEnoughUnstarved reports whether a latency is under a limit once each request is relieved
// of its interval's delay.
func (j *judge) fastEnoughUnstarved(span []starvation, streams []int, m record.Metric, limit float64) bool {
	limit = min(limit, 0.999*j.header.Timeout.Seconds()) // a timeout misses any ceiling
	var total, slow int64
	var spent float64
	for _, s := range span {
		for latency, count := range s.window(streams).Latency().All() {
			rest := max(min(latency, j.header.Timeout)-s.delay, 0).Seconds()
			total += count
			spent += rest * float64(count)
			if rest >= limit {
				slow += count
			}
		}
	}
	if percentile, ok := m.Percentile(); ok {
		return float64(slow) <= float64(total)*(100-percentile)/100
	}
	return spent < limit*float64(total)
}

// meetsFloorUnstarved reports whether an implied floor holds without the requests that starvation lost.
// It goes interval by interval, since such a floor leaves out what other expectations cover.
func (j *judge) meetsFloorUnstarved(c Check, span []starvation, streams []int) bool {
	if len(streams) == 0 {
		streams = j.allStreams()
	}
	var sum serviceLevel
	for i, s := range span {
		level, loosened := j.levels(s.window(streams), streams)
		if c.fromUsersFloor {
			level = loosened
		}
		sum.due += level.due
		sum.served += min(level.served+j.lostToMachine(span[i:i+1], streams), level.asked)
	}
	return sum.shortBy() <= 0
}

// recoversUnstarved reports whether a recovery is within a limit without the time lost to starvation.
func (j *judge) recoversUnstarved(c Check, limit float64) bool {
	took := time.Duration(c.Value * float64(time.Second))
	if c.FaultState != Recovered {
		took = j.run.Length() - c.Until
	}
	var lost time.Duration
	for _, s := range j.starvationIn(c.Until, c.Until+took) {
		lost += min(s.delay, s.Length)
	}
	return lost > 0 && (took-lost).Seconds() < limit
}

func shareBacklogged(span []starvation) float64 {
	backlogged := 0
	for _, s := range span {
		if s.backlogged {
			backlogged++
		}
	}
	return float64(backlogged) / float64(len(span))
}

func (s starvation) window(streams []int) *record.Window {
	return record.NewWindow([]record.Interval{*s.Interval}, streams...)
}

// lostToMachine counts the requests that starvation may have kept from being served.
func (j *judge) lostToMachine(span []starvation, streams []int) (lost int64) {
	for _, s := range span {
		if s.delay == 0 {
			continue
		}
		w := s.window(streams)
		lost += w.Count(record.Unsent)
		switch {
		case s.delay >= j.header.Timeout/stallEffect:
			lost += w.Count(record.TimedOut, record.Failed, record.Degraded)
		case j.underFault(s.Interval): // errors and placeholders are then what the drill is there to find
		case s.backlogged, s.Counts[record.RedisErrors] > 0:
			// Lookups time out, and the burst when a backlog drains runs into limits.
			lost += w.Count(record.Failed, record.Degraded)
		}
	}
	return lost
}

// starvedLookups counts the lookups in Redis that failed on a starved machine, with no fault to fail them.
func (j *judge) starvedLookups(span []starvation) (failed int64) {
	for _, s := range span {
		if s.delay > 0 && !j.underFault(s.Interval) {
			failed += s.Counts[record.RedisErrors]
		}
	}
	return failed
}

// underFault reports whether a lasting fault was in force in an interval.
func (j *judge) underFault(in *record.Interval) bool {
	return slices.ContainsFunc(j.run.Faults, func(f record.Fault) bool {
		return f.Until > f.At && f.At < in.Until() && in.From < f.Until
	})
}

// followsFault reports whether any fault acted in an interval, or within a timeout before it.
func (j *judge) followsFault(in *record.Interval) bool {
	return slices.ContainsFunc(j.run.Faults, func(f record.Fault) bool {
		return f.At < in.Until() && in.From < f.Until+j.header.Timeout
	})
}

// databaseOverloaded reports whether, in some window of a length, the service asked of its database
// about all that it can do. How full the pool was does not tell, since starved workers hold
// their connections for longer; it is used only where the capacity is not known.
func (j *judge) databaseOverloaded(span []starvation, length time.Duration) bool {
	intervals := j.run.Between(max(span[0].From-j.header.Timeout, 0), span[len(span)-1].Until())
	if j.variant.DBCPU > 0 {
		for w := range Windows(intervals, time.Second) {
			if used, _ := w.Value(record.DBCPU); used >= fullDatabase {
				return true
			}
		}
		return false
	}
	if j.variant.DBQueryTime == 0 {
		return databaseWasFull(j.header, j.variant.Name, intervals)
	}
	capacity := float64(j.variant.DBConnections) / j.variant.DBQueryTime.Seconds()
	for w := range Windows(intervals, length) {
		demand := w.Count(record.DBDemand) - j.starvedLookups(j.starvationIn(w.From, w.Until()))
		if float64(demand) >= fullDatabase*capacity*w.Length.Seconds() {
			return true
		}
	}
	return false
}
