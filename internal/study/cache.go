package study

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/units"
)

// recovered is the phase in which a service that lost its cache is judged.
const recovered = "recovered"

// isWarm reports whether nothing in the scenario disturbs the cache.
func (s subject) isWarm() bool {
	return len(s.written.Faults) == 0 && s.variant().Cache.Batch == nil && !s.startsCold()
}

func (s subject) startsCold() bool {
	v := s.variant()
	return v.Target == nil && v.Cache.Preload.Of(v.Data.Products) == 0
}

// warm is the scenario with no faults, no batch falling due and no cold start.
func (s subject) warm() subject {
	if s.startsCold() {
		s = s.with(parse("all"), "cache", "preload")
	}
	s = s.without("faults").without("batch", "cache")
	s, _ = s.expecting(slices.DeleteFunc(slices.Clone(s.goals), func(g goalText) bool { return g.Metric.Kind() == record.OfFault })).answering()
	return s
}

// loss finds the fault that loses the cache: the one of that name or kind, or
// else the scenario's own flush or crash, or else a flush. It gives its YAML,
// which is empty if a user's service has none, and how long it lasts.
func (s subject) loss(name string) (string, time.Duration, error) {
	faults := s.written.Faults
	i := slices.IndexFunc(faults, func(f chaos.Step) bool {
		if name != "" {
			return f.Name == name || f.Kind() == name
		}
		return f.Flush != nil || f.RedisKill != nil && f.For > 0
	})
	switch {
	case i >= 0:
		return s.tree.At("faults", strconv.Itoa(i)).Line(), faults[i].For, nil
	case name != "" && len(faults) == 0:
		return "", 0, errors.New("--loss names one of the scenario's faults, and it has none")
	case name != "":
		var names []string
		for _, f := range faults {
			names = append(names, f.Kind(), f.Name)
		}
		return "", 0, fmt.Errorf("--loss: %w", units.Unknown("fault", name, slices.DeleteFunc(names, func(n string) bool { return n == "" })))
	case s.variant().Target != nil:
		return "", 0, nil
	}
	return "{kind: flush}", 0, nil
}

// losing is a drill of its own: the traffic held at its peak, the cache lost
// after a second, and the service judged once it has had its time to recover.
// Traffic that fell, as a scenario's may, would let anything recover.
func (s subject) losing(fault string, lasts, within time.Duration) subject {
	const before, step = time.Second, 250 * time.Millisecond
	up := func(d time.Duration) time.Duration { return (d + step - 1).Truncate(step) }
	judged := up(before + lasts + within)
	s = s.warm()
	peak := peakInstant(s.written)
	for _, stream := range s.written.Traffic {
		switch rate := float64(stream.RateAt(peak)); {
		case stream.Recorded():
		case rate == 0:
			s = s.without(stream.Name, "traffic")
		default:
			s = s.without("from", "traffic", stream.Name).without("until", "traffic", stream.Name).
				with(parse(strconv.FormatFloat(rate, 'f', -1, 64)), "traffic", stream.Name, "rate")
		}
	}
	return s.with(parse("["+fault+"]"), "faults").with(parse(before.String()), "faults", "0", "at").
		with(parse(step.String()), "interval").
		with(parse(up(judged+max(2*time.Second, 2*s.written.Timeout)).String()), "duration").
		with(parse(fmt.Sprintf("{warm: 0s, cold: %v, %s: %v}", before, recovered, judged)), "phases").
		with(parse("["+leastAvailability+"]"), "expect").with(parse(recovered), "expect", "0", "during")
}

// rateAt is the planned load at an instant, recorded traces aside.
func rateAt(s *scenarios.Scenario, t time.Duration) (rate float64) {
	for _, stream := range s.Traffic {
		rate += float64(stream.RateAt(t))
	}
	return rate
}

func peakInstant(s *scenarios.Scenario) (peak time.Duration) {
	var highest float64
	for from := time.Duration(0); from < s.Duration; from += s.Interval {
		for _, t := range []time.Duration{from, from + s.Interval - 1} {
			if rate := rateAt(s, t); rate > highest {
				peak, highest = t, rate
			}
		}
	}
	return peak
}

// atPeak keeps the intervals in which the traffic is within a tenth of its highest.
func atPeak(s *scenarios.Scenario, run *record.Run) []record.Interval {
	least := 0.9 * rateAt(s, peakInstant(s))
	return slices.DeleteFunc(slices.Clone(run.Intervals), func(in record.Interval) bool {
		return max(rateAt(s, in.From), rateAt(s, in.Until()-1)) < least
	})
}

// onceRecovered keeps the intervals that losing judges.
func onceRecovered(s *scenarios.Scenario, run *record.Run) []record.Interval {
	return run.Between(s.Phases[recovered], s.Duration)
}

func wholeRun(_ *scenarios.Scenario, run *record.Run) []record.Interval { return run.Intervals }
