package runner

import (
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
)

// An abortError says which abort rule stopped a run, in a sentence for the record.
type abortError string

func (e abortError) Error() string { return string(e) }

// An abortSink stops a run, with an abortError, when one of the scenario's abort rules fires.
type abortSink struct {
	intervalsOnly
	rules   []verdict.Abort
	streams []string
	monitor *verdict.AbortMonitor // of the current run
}

func (a *abortSink) Start(record.Start) error {
	a.monitor = verdict.NewAbortMonitor(a.rules, a.streams)
	return nil
}

func (a *abortSink) Interval(in record.Interval) error {
	if reason, fired := a.monitor.Add(in); fired {
		return abortError(reason)
	}
	return nil
}
