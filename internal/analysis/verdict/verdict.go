package verdict

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/parallel"
	"github.com/cachedrill/cachedrill/record"
)

// A Verdict is what a run, or a whole result, comes to.
type Verdict string

// The verdicts, from best to worst. The worst that applies is given.
const (
	NotJudged   Verdict = "not judged" // it ran soundly, and nothing was expected of it, or it is a shard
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
	// Overloaded says that the generator fell behind or the service was starved of
	// processor time: the limit was this machine, not the service.
	Overloaded bool
	// Starved says that it is invalid, and that the machine had no processor time to spare.
	// The first reason then gives the evidence, and a scale to try.
	Starved bool
	// Redo says that the run is invalid through the generator alone, so that
	// making it again in its place hides nothing about the service.
	Redo bool
	// Checks are the variant's expectations in order, then those implied.
	Checks  []Check
	Impacts []Impact // of each fault, in the order they began

	// mustStand says that some reason is not the generator's, so the run may not be made again.
	mustStand bool
	// machineEvidence and suggestedScale make up the first reason, if Starved.
	machineEvidence string
	suggestedScale  float64
	// harm names the expected harm that it showed, if Harmed.
	harm string
	// causes are the leading causes that its reasons end with.
	causes []Cause
}

// Judge applies every rule to a record.
func Judge(rec *record.Record) Result {
	result := Result{Verdict: NotJudged, Runs: make([]Run, len(rec.Runs))}
	parallel.For(len(rec.Runs), func(i int) { result.Runs[i] = JudgeRun(&rec.Header, &rec.Runs[i]) })
	agreeOnScale(result.Runs)
	for _, run := range result.Runs {
		result.downgrade(run.Verdict)
	}
	made, planned := len(rec.Runs), len(rec.Variants)*max(rec.Repeats, 1)
	if made < planned {
		result.Reasons = append(result.Reasons, fmt.Sprintf("only %d of %d runs were made", made, planned))
		if made == 0 || !stopsLaterRuns(rec.Runs[made-1].End) {
			result.downgrade(Interrupted)
		}
	} else if planned == 0 {
		result.Reasons = append(result.Reasons, "the record holds no run")
		result.downgrade(Invalid)
	}
	if rec.Shard.Count > 1 {
		result.Notes = append(result.Notes, fmt.Sprintf("This is shard %d of %d, judged only on whether it is valid. "+
			"Expectations are judged after cachedrill merge.", rec.Shard.Index, rec.Shard.Count))
	}
	return result
}

// Deciding picks the run that stands for a variant's repeats: the first with the worst
// verdict. It also counts the repeats that came to the same. There must be at least one.
func Deciding(repeats []Run) (index, agreeing int) {
	for i, r := range repeats {
		if r.Verdict.Worse(repeats[index].Verdict) {
			index = i
		}
	}
	for _, r := range repeats {
		if r.Verdict == repeats[index].Verdict && r.harm == repeats[index].harm {
			agreeing++
		}
	}
	return index, agreeing
}

// stopsLaterRuns reports whether a run's end explains why no other followed.
func stopsLaterRuns(end record.End) bool {
	return end.Ending == record.Aborted || len(end.Problems) > 0
}

func (r *Result) downgrade(v Verdict) {
	if v.Worse(r.Verdict) {
		r.Verdict = v
	}
}

// downgrade makes the verdict at least as bad as v, for a reason that does not lie with the generator.
func (r *Run) downgrade(v Verdict, reason string) {
	r.mustStand = true
	r.addReason(v, reason)
}

// downgradeForGenerator makes the run invalid because the generator fell behind.
func (r *Run) downgradeForGenerator(reason string) {
	r.Overloaded = true
	r.addReason(Invalid, reason+"; lower the rate, or use more cores or shards")
}

// addReason keeps a reason for the worst verdict at the front, since some outputs show only the first.
func (r *Run) addReason(v Verdict, reason string) {
	if v.Worse(r.Verdict) {
		r.Verdict, r.Reasons = v, slices.Insert(r.Reasons, 0, reason)
	} else {
		r.Reasons = append(r.Reasons, reason)
	}
}

// A judge holds one run, and what is worked out once for all its expectations.
type judge struct {
	header  *record.Header
	run     *record.Run
	variant record.Variant

	impacts    map[string][]Impact // by the streams that they are measured on
	counters   map[record.Metric]*counter
	allowances allowances
	starvation []starvation // of each interval; nil if the machine cannot be blamed
}

func newJudge(h *record.Header, run *record.Run) *judge {
	j := &judge{header: h, run: run, impacts: map[string][]Impact{}, counters: map[record.Metric]*counter{}}
	j.variant, _ = h.Variant(run.Variant)
	j.allowances = j.collectAllowances()
	j.starvation = j.findStarvation()
	return j
}

// impactsOn gives what each fault did to some streams, or to all if none is given.
func (j *judge) impactsOn(streams []int) []Impact {
	key := fmt.Sprint(streams)
	if _, ok := j.impacts[key]; !ok {
		j.impacts[key] = impacts(j.header, j.run, streams)
	}
	return j.impacts[key]
}

// JudgeRun judges one run of a record.
func JudgeRun(h *record.Header, run *record.Run) Run {
	j := newJudge(h, run)
	r := Run{Variant: run.Variant, Repeat: run.Repeat, Verdict: NotJudged, Impacts: j.impactsOn(nil)}
	isShard := h.Shard.Count > 1
	if len(j.variant.Expect) > 0 && !isShard {
		r.Verdict = Pass
	}
	whole := record.NewWindow(run.Intervals)
	r.judgeEnding(h, run)
	r.judgeValidity(h, run, whole)
	if !isShard {
		r.judgeAnswers(j, whole)
		r.judgeExpectations(j)
	}
	r.blameMachine(j)
	r.Redo = r.Overloaded && !r.mustStand && !j.lostRequests()
	if r.Verdict == Pass {
		r.harm = expectedHarm(h, run, r.Checks)
		r.Harmed = r.harm != ""
	}
	r.Headline = headline(h, whole, r)
	return r
}

// finished reports whether the run went its whole length. One that was stopped
// is not blamed for the data that it lacks.
func (j *judge) finished() bool {
	return j.run.Ending == record.Finished && j.run.Length() >= j.header.Duration
}

// judgeAnswers applies the rules that hold whatever is expected.
func (r *Run) judgeAnswers(j *judge, whole *record.Window) {
	sent := whole.Ended() - whole.Count(record.Unsent)
	switch {
	case whole.Count(record.Offered) == 0 && j.finished():
		r.downgrade(Invalid, "no request was scheduled")
	case sent > 0 && whole.Count(record.OK, record.NotFound, record.Degraded, record.Wrong) == 0:
		cause := leadingCause(whole)
		r.downgrade(Fail, "nothing was answered: "+unanswered(whole)+cause.clause())
		r.causes = append(r.causes, cause)
	}
	for _, reason := range j.missingKeys() {
		r.downgrade(Invalid, reason)
	}
}

func (r *Run) judgeExpectations(j *judge) {
	for _, e := range j.variant.Expect {
		r.Checks = append(r.Checks, j.check(e))
	}
	r.Checks = append(r.Checks, j.impliedChecks(r.Checks)...)
	for i := range r.Checks {
		j.discountMachine(&r.Checks[i])
	}
	// A failure that the machine cannot explain says more than invalid would.
	failed := r.Verdict == Fail || slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status == Missed })
	for i, c := range r.Checks {
		r.Checks[i].Passed = c.Status == Met
		switch {
		case c.machineBlame != "" && failed && !c.readingsMissing:
			continue
		case c.machineBlame != "":
			r.Overloaded = true
			r.downgrade(Invalid, c.String())
		case CapExplains(j.header, j.run, c), capCausedHarm(j.header, j.run, c):
			r.downgrade(Invalid, c.String()+CapAdvice)
		case c.Status == Missed:
			r.downgrade(Fail, c.String())
			r.causes = append(r.causes, c.cause)
			continue
		case c.generatorBlame != "":
			r.Overloaded = true
			r.addReason(Invalid, c.String())
		case c.Status == NoData && j.finished() && !c.Implied:
			r.downgrade(Invalid, c.String())
		default:
			continue
		}
		r.Checks[i].Invalidates = true
	}
	if r.Overloaded {
		return
	}
	if shortfall := j.shortfallInScopes(); shortfall != "" {
		r.downgradeForGenerator(shortfall)
	}
}
