// Package verdict judges a record: whether each run proves anything, and
// whether it met its expectations. It is a pure function of the record.
package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/record"
)

// A Verdict is what a run, or a whole result, comes to.
type Verdict string

// The verdicts, from best to worst. The worst that applies is given.
const (
	NotJudged   Verdict = "not judged" // it ran soundly, and nothing was expected of it
	Pass        Verdict = "pass"
	Fail        Verdict = "fail"
	Invalid     Verdict = "invalid" // the run proves nothing
	Interrupted Verdict = "interrupted"
)

// Worse reports whether v takes precedence over other.
func (v Verdict) Worse(other Verdict) bool {
	order := []Verdict{NotJudged, Pass, Fail, Invalid, Interrupted}
	return slices.Index(order, v) > slices.Index(order, other)
}

// ExitCode is the status that a command ends with.
func (v Verdict) ExitCode() int {
	return map[Verdict]int{Fail: 1, Invalid: 3, Interrupted: 130}[v]
}

// A Result is the judgement of a record.
type Result struct {
	Verdict Verdict
	Reasons []string // why it did not pass, beyond the reasons of its runs
	Notes   []string
	Runs    []Run // in the order of the record's
}

// A Run is the judgement of one variant, run once.
type Run struct {
	Variant string
	Repeat  int
	Verdict Verdict
	// Headline is the verdict for people: "collapsed, as expected".
	Headline string
	Harmed   bool     // it passed by showing the harm that was expected
	Reasons  []string // why it did not pass
	// Overloaded says that the generator fell behind: the limit was this
	// machine, not the service.
	Overloaded bool
	// Redo says that the run is invalid through the generator alone, so that
	// making it again in its place hides nothing about the service.
	Redo bool
	// Checks are the variant's expectations in order, then those implied.
	Checks  []Check
	Impacts []Impact // of each fault, in the order they began
}

// Judge applies every rule to a record.
func Judge(rec *record.Record) Result {
	result := Result{Verdict: Pass, Runs: make([]Run, len(rec.Runs))}
	record.Spread(len(rec.Runs), func(i int) { result.Runs[i] = JudgeRun(&rec.Header, &rec.Runs[i]) })
	for _, run := range result.Runs {
		result.lower(run.Verdict)
	}
	if planned := len(rec.Variants) * max(rec.Repeats, 1); len(rec.Runs) < planned {
		result.Reasons = append(result.Reasons, fmt.Sprintf("only %d of %d runs were made", len(rec.Runs), planned))
		if len(rec.Runs) == 0 || !endsTheRest(rec.Runs[len(rec.Runs)-1].End) {
			result.lower(Interrupted)
		}
	} else if planned == 0 {
		result.Reasons = append(result.Reasons, "the record holds no run")
		result.lower(Invalid)
	}
	if rec.Shard.Count > 1 {
		result.Notes = append(result.Notes, fmt.Sprintf("This is shard %d of %d, judged only on whether it is valid. "+
			"Expectations are judged after cachedrill merge.", rec.Shard.Index, rec.Shard.Count))
	}
	return result
}

// endsTheRest reports whether a run's end explains why no other followed.
func endsTheRest(end record.End) bool { return end.Ending == record.Aborted || len(end.Problems) > 0 }

func (r *Result) lower(v Verdict) {
	if v.Worse(r.Verdict) {
		r.Verdict = v
	}
}

// lower gives a reason. Those for the verdict that stands come first.
func (r *Run) lower(v Verdict, reason string) {
	if v.Worse(r.Verdict) {
		r.Verdict, r.Reasons = v, slices.Insert(r.Reasons, 0, reason)
	} else {
		r.Reasons = append(r.Reasons, reason)
	}
}

// JudgeRun judges one run of a record.
func JudgeRun(h *record.Header, run *record.Run) Run {
	r := Run{Variant: run.Variant, Repeat: run.Repeat, Verdict: Pass}
	whole := record.NewWindow(run.Intervals)
	r.judgeEnding(h, run)
	r.judgeValidity(h, run, whole)
	r.Impacts = impacts(h, run, nil)
	if h.Shard.Count <= 1 {
		r.judgeExpectations(h, run, whole)
	}
	r.Headline = headline(h, run, r)
	r.Harmed = strings.HasSuffix(r.Headline, asExpected)
	return r
}

func (r *Run) judgeExpectations(h *record.Header, run *record.Run, whole *record.Window) {
	// A run that was stopped is not blamed for the data that it lacks.
	finished := run.Ending == record.Finished && run.Length() >= h.Duration
	switch offered := whole.Count(record.Offered); {
	case offered == 0 && finished:
		r.lower(Invalid, "no request was scheduled")
	case offered > 0 && whole.Count(record.OK, record.NotFound, record.Degraded, record.Wrong) == 0:
		r.lower(Fail, "nothing was answered: "+unanswered(whole))
	}
	variant, _ := h.Variant(run.Variant)
	for i, e := range slices.Concat(variant.Expect, implied(h, variant.Expect)) {
		c := check(h, run, e)
		c.Implied = i >= len(variant.Expect)
		r.Checks = append(r.Checks, c)
		switch {
		case c.Status == Missed:
			r.lower(Fail, c.String())
		case c.Status == NoData && finished && !c.Implied:
			r.lower(Invalid, c.String())
		}
	}
}
