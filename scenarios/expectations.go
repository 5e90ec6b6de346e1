package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// checkExpectations refuses what the rest of the scenario makes impossible to judge.
func (s *Scenario) checkExpectations(v Variant) error {
	peaks := s.peakRates()
	for i, e := range v.Expect {
		if err := s.checkExpectation(e, peaks); err != nil {
			return v.ErrorAt(err, "expect", strconv.Itoa(i))
		}
	}
	return nil
}

func (s *Scenario) checkExpectation(e record.Expectation, peaks []float64) error {
	span := record.Phase{Until: s.Duration}
	if e.During != "" {
		phase, ok := s.index.phase(e.During)
		if !ok {
			return units.Unknown("phase", e.During, slices.Sorted(maps.Keys(s.Phases)))
		}
		span = phase
	}
	length := span.Until - span.From
	if e.Each > length {
		return fmt.Errorf("each (%v) is longer than the %v that it judges", e.Each, length)
	}
	if e.Fault != "" && !s.index.hasFault(e.Fault) {
		return units.Unknown("fault", e.Fault, s.index.faults)
	}
	if err := errors.Join(s.onInterval(e.Each), s.checkStreams(e.Traffic)); err != nil {
		return err
	}
	rate, running := s.peakRateOf(e.Traffic, span, peaks)
	if !running {
		return fmt.Errorf("none of its streams runs during %s, so there would be nothing to judge", e.During)
	}
	if e.Total && s.Options.Scale != 1 {
		return nil // totals are not scaled, so this run says nothing about how they were chosen
	}
	return s.checkWithinLoad(e.Bound, rate, cmp.Or(e.Each, length), e.Total)
}

// checkAborts refuses the abort rules that could never fire, or always would.
func (s *Scenario) checkAborts() error {
	peaks := s.peakRates()
	for i, a := range s.Abort {
		blame := func(err error, key ...string) error {
			return s.Document.tree.ErrorAt(err, append([]string{"abort", strconv.Itoa(i)}, key...)...)
		}
		if err := s.checkStreams(a.Traffic); err != nil {
			return blame(err, "traffic")
		}
		if a.For > s.Duration {
			return blame(fmt.Errorf("%v is longer than the run's %v, so the rule could never fire", a.For, s.Duration), "for")
		}
		rate, _ := s.peakRateOf(a.Traffic, record.Phase{Until: s.Duration}, peaks)
		if err := s.checkWithinLoad(a.Bound, rate, s.Interval, false); err != nil {
			return blame(err)
		}
	}
	return nil
}

// peakRates gives each stream's highest rate. That of a trace at its recorded
// timing is not known here, and is infinite.
func (s *Scenario) peakRates() []float64 {
	peaks := make([]float64, len(s.Traffic))
	for i, stream := range s.Traffic {
		if len(stream.Rate) == 0 {
			peaks[i] = math.Inf(1)
		}
		for _, point := range stream.Rate {
			peaks[i] = max(peaks[i], float64(point.Rate))
		}
	}
	return peaks
}

// peakRateOf adds up the peaks of the named streams, or of all, that run in a span.
func (s *Scenario) peakRateOf(names []string, span record.Phase, peaks []float64) (rate float64, running bool) {
	for i, stream := range s.Traffic {
		if (len(names) == 0 || slices.Contains(names, stream.Name)) && runsIn(stream, span) {
			rate += peaks[i]
			running = true
		}
	}
	return rate, running
}

func runsIn(stream loadgen.Stream, span record.Phase) bool {
	return stream.From < span.Until && (stream.Until == 0 || stream.Until > span.From)
}

// checkWithinLoad refuses a limit on requests that is beyond all those offered in
// a window: a floor there cannot be met, and a ceiling cannot be missed.
func (s *Scenario) checkWithinLoad(b record.Bound, rate float64, window time.Duration, total bool) error {
	// A search that multiplies the rates keeps the limits that were written for the full load.
	if !slices.Contains(record.Outcomes, b.Metric) || s.Options.Load != 1 {
		return nil
	}
	limit := cmp.Or(b.Above, b.Below)
	if limit.Unit != record.Number {
		return nil
	}
	offered, requests, unit := rate*window.Seconds(), limit.Value, " in total"
	shown := offered
	if !total {
		requests, shown, unit = limit.Value*window.Seconds(), rate, "/s"
	}
	// Random arrivals stray from their mean, but not by six standard deviations.
	if requests <= offered+6*math.Sqrt(offered)+1 {
		return nil
	}
	return fmt.Errorf("%s can never reach %v%s, since the traffic offers at most %v%s; give a lower limit, or a percentage",
		b.Metric, limit, unit, record.Limit{Value: math.Ceil(shown)}, unit)
}
