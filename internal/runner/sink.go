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

// A fanOut gives each event to all of its sinks in order, and returns the first error.
type fanOut []Sink

func (f fanOut) each(send func(Sink) error) (first error) {
	for _, sink := range f {
		first = cmp.Or(first, send(sink))
	}
	return first
}

func (f fanOut) Start(start record.Start) error {
	return f.each(func(s Sink) error { return s.Start(start) })
}

func (f fanOut) Interval(in record.Interval) error {
	return f.each(func(s Sink) error { return s.Interval(in) })
}

func (f fanOut) FaultStart(fault record.Fault) error {
	return f.each(func(s Sink) error { return s.FaultStart(fault) })
}

func (f fanOut) Fault(fault record.Fault) error {
	return f.each(func(s Sink) error { return s.Fault(fault) })
}

func (f fanOut) End(end record.End) error { return f.each(func(s Sink) error { return s.End(end) }) }

func (f fanOut) Provisional(open []record.Interval) {
	for _, sink := range f {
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
