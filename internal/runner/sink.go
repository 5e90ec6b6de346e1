package runner

import (
	"cmp"

	"github.com/cachedrill/cachedrill/record"
)

// A Sink takes the events of a scenario's runs. The sinks are [record.Writer], the abort
// rules, the Prometheus exporter and whatever [Options.Progress] makes.
//
// Each run is a Start, its intervals and faults, and an End. Faults come from another
// goroutine than intervals, so the two may overlap. A Sink must not change what it is given.
// An error from any method stops the run, and those still to come.
type Sink interface {
	Start(record.Start) error
	// Interval takes each interval as it closes, in order.
	Interval(record.Interval) error
	// FaultStart takes a fault that is about to be applied, and Fault one that is over.
	FaultStart(record.Fault) error
	Fault(record.Fault) error
	End(record.End) error
}

// A provisionalSink is a Sink that also wants the intervals that are past but not yet closed.
type provisionalSink interface {
	Provisional(open []record.Interval)
}

// emit gives an event to that method of every sink, in order, and returns the first error.
func emit[Event any](sinks []Sink, method func(Sink, Event) error, event Event) (first error) {
	for _, sink := range sinks {
		err := method(sink, event)
		first = cmp.Or(first, err)
	}
	return first
}

func (e *experiment) emitProvisional(open []record.Interval) {
	for _, sink := range e.sinks {
		if s, ok := sink.(provisionalSink); ok {
			s.Provisional(open)
		}
	}
}

// intervalsOnly is embedded by a Sink that needs only each run's start and its intervals.
type intervalsOnly struct{}

func (intervalsOnly) FaultStart(record.Fault) error { return nil }
func (intervalsOnly) Fault(record.Fault) error      { return nil }
func (intervalsOnly) End(record.End) error          { return nil }
