package compare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/record"
)

// A Side is one of the two results.
type Side struct {
	Record  *record.Record
	Variant string // "" for all, matched by name
	Label   string // what the user calls it
}

// A Verdict is what a comparison comes to.
type Verdict string

// The verdicts.
const (
	Pass       Verdict = "pass"
	Regression Verdict = "regression"
	TooFewRuns Verdict = "too few runs to tell"
)

// ExitCode is the status that a command ends with.
func (v Verdict) ExitCode() int { return map[Verdict]int{Regression: 1, TooFewRuns: 3}[v] }

// A Result is a comparison.
type Result struct {
	Format   int     `json:"format"`
	Scenario string  `json:"scenario"`
	Base     string  `json:"base"`
	New      string  `json:"new"`
	Verdict  Verdict `json:"verdict"`
	// Reasons say why it did not pass.
	Reasons []string `json:"reasons,omitempty"`
	// Changes are the declared differences between the sides: what is being compared.
	Changes []string `json:"changes,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	Rows    []Row    `json:"metrics"`
}

// Compare judges next against base. The error refuses results that cannot be compared.
func Compare(base, next Side, limits Limits) (Result, error) {
	limits, err := limits.resolve()
	if err != nil {
		return Result{}, err
	}
	base.Label, next.Label = cmp.Or(base.Label, "base"), cmp.Or(next.Label, "new")
	r := Result{Format: record.Format, Scenario: base.Record.Scenario, Base: base.Label, New: next.Label, Rows: []Row{}}
	matches, err := r.match(base, next)
	if err == nil {
		err = errors.Join(r.checkComparable(base, next, matches), r.pairRuns(base, next, matches))
	}
	if err != nil {
		return Result{}, fmt.Errorf("%s and %s cannot be compared:\n%w", base.Label, next.Label, err)
	}
	r.measure(matches, limits)
	r.conclude(matches)
	return r, nil
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// measure adds a row for each figure that either side has.
func (r *Result) measure(matches []match, limits Limits) {
	var samples []sample
	var totalWeight float64
	for _, m := range matches {
		for _, spec := range m.specs() {
			s := m.sample(limits.apply(spec), *limits.Stall)
			if len(s.base) > 0 || s.incomplete {
				samples = append(samples, s)
				totalWeight += spec.weight
			} else if spec.scope == WholeRun && spec.stream == "" {
				r.note("%s: %s was not measured.", m.name(), spec.metric)
			}
		}
		if base, next := m.recordsStatuses(); base != next {
			r.note("%s: only one side holds HTTP statuses, so they were not compared.", m.name())
		}
	}
	for _, s := range samples {
		// The weighted Bonferroni correction: the rows' risks add up to the whole. The weights
		// are fixed before any figure is seen.
		r.Rows = append(r.Rows, s.judge(risk*s.weight/totalWeight))
	}
}

// conclude gives the verdict and its reasons.
func (r *Result) conclude(matches []match) {
	var unusable, regressions, doubts []string
	pairs := map[string]int{}
	for _, m := range matches {
		unusable = slices.Concat(unusable, m.unusable, m.brokenStreams())
		regressions = append(regressions, m.aborted...)
		pairs[m.name()] = len(m.pairs)
		if len(m.pairs) < minPairs {
			doubts = append(doubts, fmt.Sprintf("%s: %d of the %d paired runs needed; run both sides with --repeat 5",
				m.name(), len(m.pairs), minPairs))
		}
	}
	for _, row := range r.Rows {
		switch {
		case row.Status == Worse:
			regressions = append(regressions, row.String())
		case row.Status == NoData:
			doubts = append(doubts, row.String())
		case row.Status != Unclear || pairs[row.Variant] < minPairs:
			// The row is settled, or its whole match has too few runs, which is said once above.
		case row.Pairs < minPairs:
			doubts = append(doubts, fmt.Sprintf("%s: only %d pairs of runs have requests for it; use longer runs",
				row.title(), row.Pairs))
		case row.BadRuns > 0:
			doubts = append(doubts, row.String()+"; run both sides again to see whether it comes back")
		default:
			doubts = append(doubts, row.String()+"; use more repeats or longer runs")
		}
	}
	switch {
	case len(regressions) > 0:
		// What the sound runs show stands, whatever else could not be judged.
		r.Verdict, r.Reasons = Regression, slices.Concat(regressions, unusable)
	case len(unusable)+len(doubts) > 0:
		r.Verdict, r.Reasons = TooFewRuns, slices.Concat(unusable, doubts)
	default:
		r.Verdict = Pass
	}
}
