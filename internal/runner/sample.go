package runner

import (
	"context"
	"maps"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A probe reads running totals and gauges. It leaves out what it could not read.
type probe struct {
	read func(context.Context) servers.Stats
	cpu  record.Metric // the gauge that its processor time becomes
}

// A reading is what a probe gave at some instant between began and ended.
type reading struct {
	servers.Stats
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
)

// A sampler reads every probe at each boundary between intervals. Each has a
// goroutine to itself, so that a slow server does not delay the other readings.
//
// A reading stands for its boundary only if it was taken close to it. Otherwise
// the counters' growth is recorded as a gap, up to the next reading that was:
// sharing it out among the intervals would be a guess.
type sampler struct {
	t0       time.Time
	scenario *scenarios.Scenario
	feeds    []*feed
}

type feed struct {
	probe
	readings chan reading // one for each boundary, in order
	counters *counters    // nil until the first reading is received
	last     reading
}

func startSampling(ctx context.Context, probes []probe, t0 time.Time, s *scenarios.Scenario) *sampler {
	all := &sampler{t0: t0, scenario: s}
	for _, p := range probes {
		// An interval closes up to a timeout after its readings were taken.
		f := &feed{probe: p, readings: make(chan reading, s.Timeout/s.Interval+256)}
		all.feeds = append(all.feeds, f)
		go all.poll(ctx, f)
	}
	return all
}

// tolerance is how far from a boundary its reading may be. It may be as late as
// the generator may, but within the run it must be nearest to its own boundary.
func (s *sampler) tolerance(boundary time.Duration) time.Duration {
	interval := s.scenario.Interval
	tolerance := max(interval/10, 25*time.Millisecond, s.scenario.MaxLag)
	if s.isEdge(boundary) {
		return tolerance
	}
	return min(tolerance, interval/2)
}

func (s *sampler) isEdge(boundary time.Duration) bool {
	return boundary == 0 || boundary >= s.scenario.Duration
}

// lead is how long before a boundary its reading begins.
func (s *sampler) lead(boundary, usual time.Duration) time.Duration {
	switch {
	case boundary >= s.scenario.Duration: // the last requests must be counted
		return 0
	case boundary == 0 && s.scenario.Settle == 0:
		return firstLead
	}
	return min(usual+readingLead, s.tolerance(boundary))
}

// poll takes a feed's readings. If the run is cut short, it takes one more at
// that instant, for the interval that was open.
func (s *sampler) poll(ctx context.Context, f *feed) {
	defer close(f.readings)
	var usual time.Duration
	for boundary := time.Duration(0); boundary <= s.scenario.Duration; boundary += s.scenario.Interval {
		due := s.t0.Add(boundary)
		running := sleep(ctx, time.Until(due.Add(-s.lead(boundary, usual))))
		if running && time.Since(due) > s.tolerance(boundary) && !s.isEdge(boundary) {
			f.readings <- reading{} // it would be too late, and would delay the next
			continue
		}
		r := s.take(ctx, f)
		// No later reading can make up for one at either end of the run.
		retryUntil := due.Add(min(s.tolerance(boundary), readingGrace))
		for r.empty() && s.isEdge(boundary) && time.Now().Before(retryUntil) && sleep(ctx, 10*time.Millisecond) {
			r = s.take(ctx, f)
		}
		if took := r.ended.Sub(r.began); !r.empty() && (usual == 0 || took < usual) {
			usual = took
		}
		r.usual = usual
		f.readings <- r
		if !running {
			return
		}
	}
}

// take reads a probe. The end of the run shortens its time, but does not cut it off.
func (s *sampler) take(run context.Context, f *feed) reading {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(run), max(s.scenario.Interval/2, readingGrace))
	defer cancel()
	forget := context.AfterFunc(run, func() {
		sleep(ctx, readingGrace)
		cancel()
	})
	defer forget()
	began := time.Now()
	stats := f.read(ctx)
	return reading{Stats: stats, began: began, ended: time.Now()}
}

// onTime reports whether a reading can stand for a boundary. A source that is
// always slow only shifts its figures, so its usual time is allowed for.
func (s *sampler) onTime(r reading, boundary time.Duration) bool {
	return r.ended.Sub(s.t0.Add(boundary)) <= s.tolerance(boundary)+r.usual
}

// fill adds what the probes saw to the next interval. It may be called after the
// run was cut short, and the interval may then be a short one.
func (s *sampler) fill(in *record.Interval) {
	in.Counts, in.Gauges = map[record.Metric]int64{}, map[record.Metric]float64{}
	for _, f := range s.feeds {
		if f.counters == nil {
			f.last = <-f.readings
			f.counters = newCounters(f.last.Stats, s.onTime(f.last, 0))
		}
		now := <-f.readings // empty once there are no more
		if s.t0.Add(in.Until()).Sub(now.ended) > s.tolerance(in.Until()) {
			now = reading{} // the run stopped well before this interval's end
		}
		f.counters.add(in, now.Stats, s.onTime(now, in.Until()))
		maps.Copy(in.Gauges, now.Gauges)
		if cores, ok := f.coresUsed(now, in.Length); ok {
			in.Gauges[f.cpu] = cores
		}
		f.last = now
	}
}

// coresUsed is the mean use of the processors between the last reading and this one.
func (f *feed) coresUsed(now reading, interval time.Duration) (float64, bool) {
	before := f.last
	if f.cpu == "" || before.CPU == 0 || now.CPU < before.CPU || now.Breaks[f.cpu] != before.Breaks[f.cpu] {
		return 0, false
	}
	// Processor time comes in ticks, which would swamp a much shorter stretch.
	elapsed := max(now.began.Sub(before.began), interval/2)
	return float64(now.CPU-before.CPU) / float64(elapsed), elapsed > 0
}

// wait returns once no probe is being read. The run's context must have ended.
func (s *sampler) wait() {
	for _, f := range s.feeds {
		for range f.readings { // the readings that no interval needed
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
