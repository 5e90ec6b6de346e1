package study

import (
	"errors"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// An ablation chooses the sets to run. It knows nothing of runs but their outcomes.
type ablation struct {
	*finding.Ablation
	repeats  int
	run      func(set []string, repeat int) (finding.Run, error)
	unproved []string // the sets that were invalid twice running
}

// try runs a set once more, and again if that is its first miss.
func (a *ablation) try(set []string) error {
	outcome, err := a.once(set)
	if err == nil && outcome == finding.Missed && a.Trial(set).Count(finding.Missed) < finding.Confirming {
		_, err = a.once(set)
	}
	return err
}

// once runs a set on a seed that it has not had.
func (a *ablation) once(set []string) (finding.Outcome, error) {
	outcome, err := twice(func() (finding.Outcome, error) {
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
		a.unproved = append(a.unproved, setName(a.Mitigations, set))
	}
	return outcome, err
}

// explore runs all, none, each alone and each left out, and then shrinks the best.
func (a *ablation) explore() error {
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
func (a *ablation) unsteady() []string {
	var names []string
	for _, t := range a.Trials {
		if t.Outcome() == finding.Unsteady {
			names = append(names, setName(a.Mitigations, t.Mitigations))
		}
	}
	return names
}

// best is the smallest set that has never missed; of equals, the one that asks
// least of the database.
func (a *ablation) best() (best *finding.Trial) {
	for i := range a.Trials {
		t := &a.Trials[i]
		if t.Outcome() == finding.Met && (best == nil || len(t.Mitigations) < len(best.Mitigations) ||
			len(t.Mitigations) == len(best.Mitigations) && dbPeak(t) < dbPeak(best)) {
			best = t
		}
	}
	return best
}

func dbPeak(t *finding.Trial) float64 {
	first := t.Runs[slices.IndexFunc(t.Runs, func(r finding.Run) bool { return r.Outcome == finding.Met })]
	if first.DBPeak == nil {
		return 0
	}
	return *first.DBPeak
}

// next tries those that the whole cannot spare, then the best set less each of
// its members, and last the best set again.
func (a *ablation) next() ([]string, bool) {
	best := a.best()
	if best == nil {
		return nil, false
	}
	needed := slices.DeleteFunc(slices.Clone(best.Mitigations), func(name string) bool {
		return a.Trials[0].Outcome() != finding.Met || a.Trial(finding.Without(a.Mitigations, name)).Outcome() != finding.Missed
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
	return best.Mitigations, best.Count(finding.Met) < a.repeats && !slices.Contains(a.unproved, setName(a.Mitigations, best.Mitigations))
}
