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

// recoveredPhase is the phase in which a service that lost its cache is judged.
const recoveredPhase = "recovered"

// isWarm reports whether nothing in the scenario disturbs the cache.
func (b scenarioBuilder) isWarm() bool {
	return len(b.original.Faults) == 0 && b.variant().Cache.Batch == nil && !b.startsCold()
}

func (b scenarioBuilder) startsCold() bool {
	v := b.variant()
	return b.configurable && v.Cache.Preload.Of(v.Data.Products) == 0
}

// warm is the scenario with no faults, no batch that expires and no cold start.
func (b scenarioBuilder) warm() scenarioBuilder {
	if b.startsCold() {
		b = b.with("all", "cache", "preload")
	}
	b = b.without("faults").without("batch", "cache")
	isAboutFault := func(o objective) bool { return o.Metric.Kind() == record.OfFault }
	b = b.withObjectives(slices.DeleteFunc(slices.Clone(b.objectives), isAboutFault))
	if !b.judgesAnswers() {
		return b.withDefaultObjective()
	}
	return b
}

// cacheLoss finds the fault that loses the cache: the one of that name or kind, or
// else the scenario's own flush or crash, or else a flush. The YAML is empty if
// there is none, and the cache is not ours to flush.
func (b scenarioBuilder) cacheLoss(name string) (yaml string, lasts time.Duration, err error) {
	faults := b.original.Faults
	i := slices.IndexFunc(faults, func(f chaos.Step) bool {
		if name != "" {
			return f.Name == name || f.Kind() == name
		}
		return f.Flush != nil || f.RedisKill != nil && f.For > 0
	})
	switch {
	case i >= 0:
		return b.tree.At("faults", strconv.Itoa(i)).Line(), faults[i].For, nil
	case name != "" && len(faults) == 0:
		return "", 0, errors.New("--loss names one of the scenario's faults, and it has none")
	case name != "":
		var names []string
		for _, f := range faults {
			names = append(names, f.Kind(), f.Name)
		}
		names = slices.DeleteFunc(names, func(n string) bool { return n == "" })
		return "", 0, fmt.Errorf("--loss: %w", units.Unknown("fault", name, names))
	case !b.configurable:
		return "", 0, nil
	}
	return "{kind: flush}", 0, nil
}

// withCacheLoss is the recovery drill: the traffic held at its peak, the cache lost
// after a second, and the service judged once it has had its time to recover.
func (b scenarioBuilder) withCacheLoss(fault string, lasts, recoverWithin time.Duration) scenarioBuilder {
	const lostAt, interval = time.Second, 250 * time.Millisecond
	judgedFrom := roundUp(lostAt+lasts+recoverWithin, interval)
	duration := roundUp(judgedFrom+max(2*time.Second, 2*b.original.Timeout), interval)
	return b.warm().heldAtPeak().
		with("["+fault+"]", "faults").with(lostAt.String(), "faults", "0", "at").
		with(interval.String(), "interval").with(duration.String(), "duration").
		with(fmt.Sprintf("{warm: 0s, cold: %v, %s: %v}", lostAt, recoveredPhase, judgedFrom), "phases").
		with("["+defaultObjective+"]", "expect").with(recoveredPhase, "expect", "0", "during")
}

func roundUp(d, multiple time.Duration) time.Duration { return (d + multiple - 1).Truncate(multiple) }

// heldAtPeak gives each stream, for the whole run, its rate at the traffic's peak.
// Traffic that fell, as a scenario's may, would let anything recover.
func (b scenarioBuilder) heldAtPeak() scenarioBuilder {
	peak := peakInstant(b.original)
	if b.configurable && b.variant().Cache.Preload.Steady != nil {
		b = b.with("steady", "cache", "preload") // every phase now has the same traffic, and the named one may go
	}
	for _, stream := range b.original.Traffic {
		switch rate := float64(stream.RateAt(peak)); {
		case stream.Recorded(): // a trace keeps its own timing
		case rate == 0:
			b = b.without(stream.Name, "traffic")
		default:
			b = b.without("from", "traffic", stream.Name).without("until", "traffic", stream.Name)
			b = b.with(strconv.FormatFloat(rate, 'f', -1, 64), "traffic", stream.Name, "rate")
		}
	}
	return b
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

// onceRecovered keeps the intervals that the recovery drill judges.
func onceRecovered(s *scenarios.Scenario, run *record.Run) []record.Interval {
	return run.Between(s.Phases[recoveredPhase], s.Duration)
}

func wholeRun(_ *scenarios.Scenario, run *record.Run) []record.Interval { return run.Intervals }
