package study

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// An ablationSearch chooses the sets of mitigations to run. It knows nothing of runs but
// their outcomes. It is greedy and does not try every subset, so a smaller set than its
// answer may exist. Trials[0] is always the whole set.
type ablationSearch struct {
	*finding.Ablation
	repeats      int
	run          func(set []string, repeat int) (finding.Run, error)
	inconclusive []string // the sets that were invalid twice in a row
}

// try runs a set once more, and again if that is its first miss.
func (a *ablationSearch) try(set []string) error {
	outcome, err := a.runOnce(set)
	if err == nil && outcome == finding.Missed && a.Trial(set).Count(finding.Missed) < finding.Confirming {
		_, err = a.runOnce(set)
	}
	return err
}

// runOnce runs a set on a seed that it has not had.
func (a *ablationSearch) runOnce(set []string) (finding.Outcome, error) {
	outcome, err := retryIfInconclusive(func() (finding.Outcome, error) {
		t := a.Trial(set)
		if t == nil {
			t = &finding.Trial{}
		}
		run, err := a.run(set, t.Count(finding.Met)+t.Count(finding.Missed))
		if run.Outcome == finding.Missed && run.Limit == finding.Machine {
			// Such a miss does not show that a mitigation is needed.
			run.Outcome, run.Reasons = finding.Overloaded, slices.Concat([]string{run.Cause}, run.Reasons)
		}
		if err == nil && t.Runs == nil {
			a.Trials = append(a.Trials, finding.Trial{Mitigations: append([]string{}, set...), Runs: []finding.Run{run}})
		} else if err == nil {
			t.Runs = append(t.Runs, run)
		}
		return run.Outcome, err
	})
	if err == nil && !outcome.Evidence() {
		a.inconclusive = append(a.inconclusive, setName(a.Mitigations, set))
	}
	return outcome, err
}

// explore runs all, none, each alone and each left out, and then shrinks the best.
func (a *ablationSearch) explore() error {
	sets := [][]string{a.Mitigations, nil}
	for _, name := range a.Mitigations {
		sets = append(sets, []string{name})
	}
	for _, name := range a.Mitigations {
		sets = append(sets, finding.Without(a.Mitigations, name))
	}
	for _, set := range sets {
		if a.Trial(set) != nil { // with one or two mitigations, sets coincide
			continue
		}
		if err := a.try(set); err != nil {
			return err
		}
		if a.Trials[0].Outcome() == finding.Invalid {
			return errors.New("the variant itself proved nothing: " + strings.Join(a.Trials[0].Runs[1].Reasons, "; "))
		}
	}
	for set, more := a.next(); more; set, more = a.next() {
		if err := a.try(set); err != nil {
			return err
		}
	}
	return nil
}

// unsteady names the sets that missed once and met otherwise.
func (a *ablationSearch) unsteady() []string {
	var names []string
	for _, t := range a.Trials {
		if t.Outcome() == finding.Unsteady {
			names = append(names, setName(a.Mitigations, t.Mitigations))
		}
	}
	return names
}

// best is the smallest set that has never missed, or nil. A tie goes to the lower peak on the database.
func (a *ablationSearch) best() (best *finding.Trial) {
	for i := range a.Trials {
		t := &a.Trials[i]
		if t.Outcome() == finding.Met && (best == nil || isBetter(t, best)) {
			best = t
		}
	}
	return best
}

func isBetter(a, b *finding.Trial) bool {
	dbPeak := func(t *finding.Trial) float64 { return *cmp.Or(t.Representative().DBPeak, new(0.0)) }
	return cmp.Or(cmp.Compare(len(a.Mitigations), len(b.Mitigations)), cmp.Compare(dbPeak(a), dbPeak(b))) < 0
}

// next gives the set to run now, or false when the answer stands. It first tries just
// those members of the best set without which the whole set missed. Then it drops the
// other members one at a time, and last it repeats the best set to confirm it.
func (a *ablationSearch) next() ([]string, bool) {
	best := a.best()
	if best == nil {
		return nil, false
	}
	needed := slices.DeleteFunc(slices.Clone(best.Mitigations), func(name string) bool {
		whole, without := a.Trials[0], a.Trial(finding.Without(a.Mitigations, name))
		return whole.Outcome() != finding.Met || without.Outcome() != finding.Missed
	})
	candidates := [][]string{needed}
	for _, name := range best.Mitigations {
		if !slices.Contains(needed, name) {
			candidates = append(candidates, finding.Without(best.Mitigations, name))
		}
	}
	for _, set := range candidates {
		if a.Trial(set) == nil {
			return set, true
		}
	}
	gaveUp := slices.Contains(a.inconclusive, setName(a.Mitigations, best.Mitigations))
	return best.Mitigations, best.Count(finding.Met) < a.repeats && !gaveUp
}
