package cachedrill

import "github.com/cachedrill/cachedrill/internal/analysis/verdict"

// A Verdict is what a run, or a whole [Result], comes to. Its ExitCode method gives
// the status that `cachedrill run` would end with.
type Verdict = verdict.Verdict

// The verdicts, from best to worst. A result has the worst of those of its runs.
const (
	NotJudged   = verdict.NotJudged   // it ran soundly, but the scenario expects nothing
	Pass        = verdict.Pass        // every expectation was met
	Fail        = verdict.Fail        // an expectation was missed, an answer was wrong, or an abort rule fired
	Invalid     = verdict.Invalid     // the run proves nothing, as when the generator fell behind
	Interrupted = verdict.Interrupted // the context ended before the run did
)

// A Run is the judgement of one variant, run once; [Result] lists them as Runs. It has the
// Variant and Repeat, a Verdict with its Headline and Reasons, a [Check] for each
// expectation in Checks, and an [Impact] for each fault in Impacts.
type Run = verdict.Run

// A Check is one Expectation and what was measured against it: its [Status], and the
// Value, which means something only if Measured is set. It prints as a sentence.
type Check = verdict.Check

// A Status is what became of an expectation.
type Status = verdict.Status

// The statuses of a [Check].
const (
	Met    = verdict.Met
	Missed = verdict.Missed
	NoData = verdict.NoData // the metric was not measured, which is never a pass
)

// An Impact is what one Fault did: the requests that were Lost to it, and the [Recovery]
// of the Service and of Redis.
type Impact = verdict.Impact

// A Recovery is the time from a fault's end until things were normal and stayed so. If
// its [State] is [Recovered], that time lies between Least and Most.
type Recovery = verdict.Recovery

// A State says whether things came back to normal after a fault.
type State = verdict.State

// The states of a [Recovery].
const (
	Recovered    = verdict.Recovered
	NotRecovered = verdict.NotRecovered
	TooSoon      = verdict.TooSoon     // too little of the run came after the fault to tell
	NotMeasured  = verdict.NotMeasured // the figure that would show it has no data
	NotLifted    = verdict.NotLifted   // the fault was in force when the record broke off
	NoNormal     = verdict.NoNormal    // answers were slow, and no healthy time before the fault says what is normal
)
