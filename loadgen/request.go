package loadgen

import (
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A Request is one attempt at a scheduled request. Done needs it back unchanged.
type Request struct {
	At time.Duration // scheduled instant, from t=0; negative while settling
	// Deadline is when the client stops waiting for this attempt, from t=0:
	// At plus the timeout, or sooner if a retry would follow.
	Deadline time.Duration
	Stream   int
	// ID is always set. For a key of a file it is the rank; for one of a trace
	// or a list, its number, or else a hash of its text in 1..Keyspace.
	ID      int64
	Key     string // set only for keys from files, and for listed text
	Write   bool
	Attempt uint8 // 0 unless it is a retry

	ticket uint32 // not 0 if a retry may follow
	method string // as an access log gave it
}

// A Result is what became of an attempt.
type Result struct {
	Outcome Outcome
	Cause   Cause // of a failure that is not the target's answer

	failure failure // over HTTP: the Cause, more closely
	status  uint16  // over HTTP: that of the answer, if one came

	Stale time.Duration // more than 0: the answer had been outdated for so long
}

// An Outcome is how a request ended. A timeout is none of them: that is for the
// generator to find.
type Outcome uint8

// The outcomes.
const (
	OK Outcome = iota
	NotFound
	Degraded
	Wrong
	Failed
	Unsent
)

// A Cause says why a request failed without an answer.
type Cause uint8

// The causes. The zero value is none: the target answered, with an error.
const (
	Refused Cause = iota + 1
	Reset
	Malformed
)

var (
	outcomeMetrics = [...]record.Metric{
		OK: record.OK, NotFound: record.NotFound, Degraded: record.Degraded,
		Wrong: record.Wrong, Failed: record.Failed, Unsent: record.Unsent,
	}
	causeMetrics = [...]record.Metric{Refused: record.Refused, Reset: record.Reset, Malformed: record.Malformed}
)

// A Link carries requests to a service in this process, which reports each to
// Generator.Done.
type Link interface {
	// Send must not block, nor keep the slice. Calls never overlap, but one may
	// come from within Done: do not call Done while holding a lock that Send takes.
	Send([]Request)
}
