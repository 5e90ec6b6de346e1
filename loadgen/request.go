package loadgen

import (
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A Request is one attempt at a scheduled request. [Pacer.Report] needs it back unchanged.
type Request struct {
	At time.Duration // scheduled instant, from t=0; negative while settling
	// Deadline is when the client stops waiting for this attempt, from t=0:
	// At plus the timeout, or sooner if a retry would follow.
	Deadline time.Duration
	Stream   int // an index into the streams of the plan
	// ID is always set. For a key of a file it is the rank; for one of a trace
	// or a list, its number, or else a hash of its text in 1..Keyspace.
	ID      int64
	Key     string // set only for keys from files, and for listed text
	Method  string // set only if an access log gave one
	Write   bool
	Attempt uint8 // 0 unless it is a retry

	sequence uint32 // its number with the retrier; 0 if no retry may follow
}

// A Result is what became of an attempt. The zero value is a good answer.
type Result struct {
	Outcome  Outcome
	Cause    Cause         // of a failure that is not the target's answer
	Status   uint16        // the HTTP status of the answer, if there is one
	BodyHash uint32        // of the answer's body, if the stream has HashBodies
	Stale    time.Duration // more than 0: the answer had been outdated for so long
	// Reason may name a failure more closely, such as "connection reset". Failures are counted by reason, so it must
	// be one of a few fixed phrases. It must not quote the server, which may echo a secret.
	Reason string
}

// describeFailure names the cause of a failed result in a few words.
func (r Result) describeFailure() string {
	switch {
	case r.Reason != "":
		return r.Reason
	case r.Status != 0 && DefaultOutcome(int(r.Status)) != Failed:
		return fmt.Sprintf("status %d judged a failure", r.Status)
	case r.Status != 0:
		return fmt.Sprintf("status %d", r.Status)
	case r.Cause == Refused:
		return "refused by the service"
	}
	return "error from the service"
}

// An Outcome is how a request ended. A timeout is none of them: that is for the
// generator to find.
type Outcome uint8

// The outcomes.
const (
	OK       Outcome = iota // a good answer
	NotFound                // the service says that the key does not exist
	Degraded                // a stand-in for the real answer
	Wrong                   // an answer that is not true
	Failed                  // an error, or no usable answer
	Unsent                  // this machine could not send it
)

// A Cause says why a request failed without an answer.
type Cause uint8

// The causes. The zero value is none: the target answered, with an error.
const (
	Refused   Cause = iota + 1 // the request was not taken
	Reset                      // the connection broke
	Malformed                  // the answer could not be read
)

var (
	outcomeMetrics = [...]record.Metric{
		OK: record.OK, NotFound: record.NotFound, Degraded: record.Degraded,
		Wrong: record.Wrong, Failed: record.Failed, Unsent: record.Unsent,
	}
	causeMetrics = [...]record.Metric{Refused: record.Refused, Reset: record.Reset, Malformed: record.Malformed}
)
