package probe

import (
	"context"
	"maps"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A reading is what a probe gave at some instant between began and ended.
type reading struct {
	meter.Stats
	began, ended time.Time
	usual        time.Duration // how long the probe's quickest reading took
}

func (r reading) empty() bool { return len(r.Counts) == 0 && len(r.Gauges) == 0 && r.CPU == 0 }

const (
	// readingLead is how long before a boundary a reading aims to be over, so that
	// what a fault sets off at the start of a phase is not counted in the one before.
	readingLead = 2 * time.Millisecond
	// firstLead is the same for t=0, if no load comes before it.
	firstLead = 20 * time.Millisecond
	// readingGrace is the least time that a reading gets, even once the run has stopped.
	readingGrace = 500 * time.Millisecond
	// minTolerance is the least distance from a boundary that a reading is allowed.
	minTolerance = 25 * time.Millisecond
	// retryPause is the wait before a failed reading at either end of the run is tried again.
	retryPause = 10 * time.Millisecond
	// spareReadings is the room in a source's queue for when intervals are filled late.
	spareReadings = 256
)

// A Sampler reads every probe at each boundary between intervals. Each probe has a
// goroutine to itself, so that a slow server does not delay the other readings.
// That goroutine queues exactly one reading for each boundary, empty if it was
// missed, and Fill takes exactly one for each interval. So the two stay in step,
// although an interval closes up to a timeout after its readings were taken.
//
// A reading stands for its boundary only if it was taken close to it. Otherwise
// the counters' growth is recorded as a gap, up to the next reading that was:
// sharing it out among the intervals would be a guess.
type Sampler struct {
	t0       time.Time
	scenario *scenarios.Scenario
	sources  []*source
}

// A source is a probe and what has been read from it.
type source struct {
	Probe
	readings chan reading // one for each boundary, in order

	// Owned by Fill:
	counters *counters // nil until the first reading is received
	last     reading

	// Owned by the polling goroutine, until it closes readings:
	answered    bool                  // some reading had counts
	firstBreaks map[record.Metric]int // of the first such reading
	restarted   bool                  // a later one had other breaks
	silent      bool                  // it had answered, but the latest reading had no counts
}

// Start begins to read the probes, for a run that starts at t0 and lasts until ctx ends.
func Start(ctx context.Context, probes []Probe, t0 time.Time, s *scenarios.Scenario) *Sampler {
	sampler := &Sampler{t0: t0, scenario: s}
	for _, p := range probes {
		src := &source{Probe: p, readings: make(chan reading, s.Timeout/s.Interval+spareReadings)}
		sampler.sources = append(sampler.sources, src)
		go sampler.poll(ctx, src)
	}
	return sampler
}

// tolerance is how far from a boundary its reading may be. It may be as late as
// the generator may, but within the run it must be nearest to its own boundary.
func (s *Sampler) tolerance(boundary time.Duration) time.Duration {
	interval := s.scenario.Interval
	tolerance := max(interval/10, minTolerance, s.scenario.MaxLag)
	if s.isEdge(boundary) {
		return tolerance
	}
	return min(tolerance, interval/2)
}

func (s *Sampler) isEdge(boundary time.Duration) bool {
	return boundary == 0 || boundary >= s.scenario.Duration
}

// lead is how long before a boundary its reading begins.
func (s *Sampler) lead(boundary, usual time.Duration) time.Duration {
	switch {
	case boundary >= s.scenario.Duration: // the last requests must be counted
		return 0
	case boundary == 0 && s.scenario.Settle == 0:
		return firstLead
	}
	return min(usual+readingLead, s.tolerance(boundary))
}

// poll takes a source's readings. If the run is cut short, it takes one more at
// that instant, for the interval that was open.
func (s *Sampler) poll(ctx context.Context, src *source) {
	defer close(src.readings)
	var usual time.Duration
	for boundary := time.Duration(0); boundary <= s.scenario.Duration; boundary += s.scenario.Interval {
		due := s.t0.Add(boundary)
		running := lifecycle.Sleep(ctx, time.Until(due.Add(-s.lead(boundary, usual))))
		if running && time.Since(due) > s.tolerance(boundary) && !s.isEdge(boundary) {
			src.readings <- reading{} // it would be too late, and would delay the next
			continue
		}
		r := s.take(ctx, src)
		// No later reading can make up for one at either end of the run.
		retryUntil := due.Add(min(s.tolerance(boundary), readingGrace))
		for r.empty() && s.isEdge(boundary) && time.Now().Before(retryUntil) {
			if !lifecycle.Sleep(ctx, retryPause) {
				break
			}
			r = s.take(ctx, src)
		}
		if took := r.ended.Sub(r.began); !r.empty() && (usual == 0 || took < usual) {
			usual = took
		}
		r.usual = usual
		src.readings <- r
		if !running {
			return
		}
	}
}

// take reads a probe. The end of the run shortens its time, but does not cut it off.
func (s *Sampler) take(run context.Context, src *source) reading {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(run), max(s.scenario.Interval/2, readingGrace))
	defer cancel()
	stopWatching := context.AfterFunc(run, func() {
		lifecycle.Sleep(ctx, readingGrace)
		cancel()
	})
	defer stopWatching()
	began := time.Now()
	stats := src.Read(ctx)
	src.noteState(stats)
	return reading{Stats: stats, began: began, ended: time.Now()}
}

// noteState keeps track of whether the source has restarted or stopped answering.
func (src *source) noteState(stats meter.Stats) {
	if len(stats.Counts) == 0 {
		src.silent = src.answered
		return
	}
	if !src.answered {
		src.firstBreaks = maps.Clone(stats.Breaks)
	}
	src.answered, src.silent = true, false
	for metric, breaks := range stats.Breaks {
		src.restarted = src.restarted || breaks != src.firstBreaks[metric]
	}
}

// onTime reports whether a reading can stand for a boundary. A source that is
// always slow only shifts its figures, so its usual time is allowed for.
func (s *Sampler) onTime(r reading, boundary time.Duration) bool {
	return r.ended.Sub(s.t0.Add(boundary)) <= s.tolerance(boundary)+r.usual
}

// Fill adds what the probes saw to the next interval. It may be called after the
// run was cut short, and the interval may then be a short one.
func (s *Sampler) Fill(in *record.Interval) {
	in.Counts, in.Gauges = map[record.Metric]int64{}, map[record.Metric]float64{}
	for _, src := range s.sources {
		if src.counters == nil {
			src.last = <-src.readings
			src.counters = newCounters(src.last.Stats, s.onTime(src.last, 0))
		}
		now := <-src.readings // empty once there are no more
		if s.t0.Add(in.Until()).Sub(now.ended) > s.tolerance(in.Until()) {
			now = reading{} // the run stopped well before this interval's end
		}
		if src.Complete != nil && in.Until() >= s.scenario.Duration && !now.empty() {
			src.Complete(now.Stats)
		}
		src.addCounts(in, now, s.onTime(now, in.Until()))
		maps.Copy(in.Gauges, now.Gauges)
		src.addCPU(in, now)
		src.last = now
	}
}

// addCounts follows even the counters that are withheld, so that they can take over in any interval.
func (src *source) addCounts(in *record.Interval, now reading, onTime bool) {
	own := record.Interval{From: in.From, Length: in.Length, Counts: map[record.Metric]int64{}}
	src.counters.add(&own, now.Stats, onTime)
	if src.Withheld != nil {
		for _, metric := range src.Withheld() {
			delete(own.Counts, metric)
			delete(own.Gaps, metric)
		}
	}
	maps.Copy(in.Counts, own.Counts)
	if in.Gaps == nil && len(own.Gaps) > 0 {
		in.Gaps = map[record.Metric]record.Gap{}
	}
	maps.Copy(in.Gaps, own.Gaps)
}

// addCPU adds the mean use of the processors between the last reading and this one.
func (src *source) addCPU(in *record.Interval, now reading) {
	before := src.last
	if src.CPU == "" || before.CPU == 0 || now.CPU < before.CPU || now.Breaks[src.CPU] != before.Breaks[src.CPU] {
		return
	}
	// Processor time comes in ticks, which would swamp a much shorter stretch.
	elapsed := max(now.began.Sub(before.began), in.Length/2)
	if elapsed <= 0 {
		return
	}
	used, allowed := float64(now.CPU-before.CPU), float64(now.CPUAllowed-before.CPUAllowed)
	in.Gauges[src.CPU] = used / float64(elapsed)
	if allowed > 0 {
		in.Gauges[src.CPULimit], in.Gauges[src.CPUShare] = allowed/float64(elapsed), used/allowed
	}
}

// Wait returns once no probe is being read, with a note on each source that restarted
// or stopped answering. The run's context must have ended.
func (s *Sampler) Wait() (notes []string) {
	for _, src := range s.sources {
		for range src.readings { // the readings that no interval needed
		}
		if src.Name != "" && src.restarted {
			notes = append(notes, src.Name+" restarted, was reset or moved to another server during the run. "+
				"What it counted around that moment is known only in part.")
		}
		if src.Name != "" && src.silent {
			notes = append(notes, src.Name+" stopped answering, so its figures lack the end of the run.")
		}
	}
	return notes
}
