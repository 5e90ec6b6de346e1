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

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// A limitChecker refuses the expectations and abort rules that the rest of the
// scenario makes meaningless. It works out once what they refer to, since a
// scenario may have thousands of phases, faults and expectations.
type limitChecker struct {
	*Scenario
	phases     map[string]record.Phase
	faultNames map[string]bool // kinds and names
	peakRates  []float64       // of each stream
}

func newLimitChecker(s *Scenario) limitChecker {
	c := limitChecker{s, map[string]record.Phase{}, map[string]bool{}, make([]float64, len(s.Traffic))}
	for _, p := range s.sortedPhases() {
		c.phases[p.Name] = p
	}
	for _, step := range s.Faults {
		c.faultNames[step.Kind()] = true
		if step.Name != "" {
			c.faultNames[step.Name] = true
		}
	}
	for i, stream := range s.Traffic {
		if len(stream.Rate) == 0 {
			c.peakRates[i] = math.Inf(1) // a trace at its recorded timing, which has not been read
		}
		for _, point := range stream.Rate {
			c.peakRates[i] = max(c.peakRates[i], float64(point.Rate))
		}
	}
	return c
}

func (c limitChecker) checkExpectations(v Variant) error {
	for i, e := range v.Expect {
		if err := c.checkExpectation(e); err != nil {
			return v.ErrorAt(err, "expect", strconv.Itoa(i))
		}
	}
	return nil
}

func (c limitChecker) checkExpectation(e record.Expectation) error {
	span := record.Phase{Until: c.Duration}
	if e.During != "" {
		phase, ok := c.phases[e.During]
		if !ok {
			return units.Unknown("phase", e.During, slices.Sorted(maps.Keys(c.Phases)))
		}
		span = phase
	}
	length := span.Until - span.From
	if e.Each > length {
		return fmt.Errorf("each (%v) is longer than the %v that it judges", e.Each, length)
	}
	if e.Fault != "" && !c.faultNames[e.Fault] {
		return units.Unknown("fault", e.Fault, slices.Sorted(maps.Keys(c.faultNames)))
	}
	if err := errors.Join(c.checkOnInterval(e.Each), c.checkStreams(e.Traffic)); err != nil {
		return err
	}
	rate, running := c.peakRateOf(e.Traffic, span)
	if !running {
		return fmt.Errorf("none of its streams runs during %s, so there would be nothing to judge", e.During)
	}
	if e.Total && c.Options.Scale != 1 {
		return nil // totals are not scaled, so this run says nothing about how they were chosen
	}
	return c.checkWithinLoad(e.Bound, rate, cmp.Or(e.Each, length), e.Total)
}

// checkAborts refuses the abort rules that could never fire, or always would.
func (c limitChecker) checkAborts() error {
	for i, a := range c.Abort {
		errorAt := func(err error, key ...string) error {
			return c.Document.tree.ErrorAt(err, append([]string{"abort", strconv.Itoa(i)}, key...)...)
		}
		if err := c.checkStreams(a.Traffic); err != nil {
			return errorAt(err, "traffic")
		}
		if a.For > c.Duration {
			err := fmt.Errorf("%v is longer than the run's %v, so the rule could never fire", a.For, c.Duration)
			return errorAt(err, "for")
		}
		rate, _ := c.peakRateOf(a.Traffic, record.Phase{Until: c.Duration})
		if err := c.checkWithinLoad(a.Bound, rate, c.Interval, false); err != nil {
			return errorAt(err)
		}
	}
	return nil
}

// peakRateOf adds up the peaks of the named streams, or of all, that run in a span.
func (c limitChecker) peakRateOf(names []string, span record.Phase) (rate float64, running bool) {
	for i, stream := range c.Traffic {
		selected := len(names) == 0 || slices.Contains(names, stream.Name)
		overlaps := stream.From < span.Until && (stream.Until == 0 || stream.Until > span.From)
		if selected && overlaps {
			rate += c.peakRates[i]
			running = true
		}
	}
	return rate, running
}

// checkWithinLoad refuses a limit on requests that is beyond all those offered in
// a window: a floor there cannot be met, and a ceiling cannot be missed.
func (c limitChecker) checkWithinLoad(b record.Bound, rate float64, window time.Duration, total bool) error {
	// A search that multiplies the rates keeps the limits that were written for the full load.
	if !slices.Contains(record.Outcomes, b.Metric) || c.Options.Load != 1 {
		return nil
	}
	limit := cmp.Or(b.Above, b.Below)
	if limit.Unit != record.Number {
		return nil
	}
	// Both are counts of requests in the window.
	offered, needed := rate*window.Seconds(), limit.Value*window.Seconds()
	reachable, unit := rate, "/s"
	if total {
		needed = limit.Value
		reachable, unit = offered, " in total"
	}
	// Random arrivals stray from their mean, but not by six standard deviations.
	if needed <= offered+6*math.Sqrt(offered)+1 {
		return nil
	}
	return fmt.Errorf("%s can never reach %v%s, since the traffic offers at most %v%s; "+
		"give a lower limit, or a percentage", b.Metric, limit, unit, record.Limit{Value: math.Ceil(reachable)}, unit)
}
