package finding

import (
	"slices"
	"strings"
)

// Ablation is what each of a variant's mitigations is worth.
type Ablation struct {
	Study
	Mitigations []string `json:"mitigations"`
	// Streams are those that p99 covers; all if empty.
	Streams []string `json:"streams,omitempty"`
	// PeakSeconds is the stretch that the database's peaks are rates over, if the interval does not divide a second.
	PeakSeconds float64   `json:"peak_over_s,omitempty"`
	Trials      []Trial   `json:"trials"`
	Smallest    *Smallest `json:"smallest"` // nil if no set met the expectations
}

// A Trial is a set of mitigations and its runs, invalid ones included.
type Trial struct {
	Mitigations []string `json:"mitigations"`
	Runs        []Run    `json:"runs"`
}

// Smallest is the smallest set found that meets the expectations.
type Smallest struct {
	Mitigations []string `json:"mitigations"`
	Confirmed   bool     `json:"confirmed"`
	YAML        string   `json:"yaml"`
}

// Count is how many of the trial's runs had an outcome.
func (t Trial) Count(o Outcome) (n int) {
	for _, r := range t.Runs {
		if r.Outcome == o {
			n++
		}
	}
	return n
}

// Outcome is Met only if no valid run missed, and Missed only if another run confirmed it.
func (t Trial) Outcome() Outcome {
	switch met, missed := t.Count(Met), t.Count(Missed); {
	case missed >= Confirming:
		return Missed
	case met > 0 && missed > 0:
		return Unsteady
	case met > 0:
		return Met
	}
	return Invalid
}

// Representative is the first run with the trial's outcome; for an unsteady trial, the one
// that missed. An invalid one has no figures.
func (t Trial) Representative() Run {
	outcome, wanted := t.Outcome(), Missed
	if outcome == Invalid {
		last := t.Runs[len(t.Runs)-1]
		return Run{Folder: last.Folder, Outcome: Invalid, Reasons: last.Reasons}
	}
	if outcome == Met {
		wanted = Met
	}
	run := t.Runs[slices.IndexFunc(t.Runs, func(r Run) bool { return r.Outcome == wanted })]
	run.Outcome = outcome
	return run
}

// Trial finds the trial of a set, given in the order of Mitigations, or gives nil.
func (a *Ablation) Trial(set []string) *Trial {
	if i := slices.IndexFunc(a.Trials, func(t Trial) bool { return slices.Equal(t.Mitigations, set) }); i >= 0 {
		return &a.Trials[i]
	}
	return nil
}

// Without returns a set less one of its members.
func Without(set []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(set), func(m string) bool { return m == name })
}

// MissedWithout finds the trial that shows why the smallest set needs one of its members: that set without it, or
// else all the mitigations without it. It gives nil if neither missed.
func (a *Ablation) MissedWithout(name string) *Trial {
	for _, set := range [][]string{a.Smallest.Mitigations, a.Mitigations} {
		if t := a.Trial(Without(set, name)); t != nil && t.Outcome() == Missed {
			return t
		}
	}
	return nil
}

// List names a set of mitigations.
func List(set []string) string {
	if len(set) == 0 {
		return "none"
	}
	return strings.Join(set, ", ")
}
