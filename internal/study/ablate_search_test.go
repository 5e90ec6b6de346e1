package study

import (
	"slices"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// ablate explores mitigations a to e, whose sets are spelled as words.
func ablate(outcome func(set string, repeat int) finding.Outcome) (*ablationSearch, error) {
	a := &ablationSearch{Ablation: &finding.Ablation{Mitigations: strings.Split("abcde", "")}, repeats: 2}
	a.run = func(set []string, repeat int) (finding.Run, error) {
		return finding.Run{Outcome: outcome(strings.Join(set, ""), repeat), Reasons: []string{"why"}}, nil
	}
	return a, a.explore()
}

func TestSmallestSet(t *testing.T) {
	has := strings.ContainsAny
	for name, c := range map[string]struct {
		passes func(set string, repeat int) bool
		want   []string
		sets   int
	}{
		"none is needed": {
			func(string, int) bool { return true },
			[]string{""},
			12,
		},
		"one will do": {
			func(s string, _ int) bool { return has(s, "c") },
			[]string{"c"},
			12,
		},
		"three together": {
			func(s string, _ int) bool { return has(s, "a") && has(s, "c") && has(s, "e") },
			[]string{"ace"},
			13,
		},
		"one and either of two": {
			func(s string, _ int) bool { return has(s, "a") && has(s, "de") },
			[]string{"ad", "ae"},
			16,
		},
		"one does harm": {
			func(s string, _ int) bool { return has(s, "a") && has(s, "b") && !has(s, "e") },
			[]string{"ab"},
			20,
		},
		"one passes only by luck": {
			func(s string, repeat int) bool { return s == "e" && repeat == 0 || has(s, "a") && has(s, "b") },
			[]string{"ab"},
			13,
		},
	} {
		a, err := ablate(func(set string, repeat int) finding.Outcome { return met(c.passes(set, repeat)) })
		best := a.best()
		if err != nil || !slices.Contains(c.want, strings.Join(best.Mitigations, "")) || best.Count(finding.Met) != 2 ||
			len(a.Trials) > c.sets {
			t.Errorf("%s: %+v after %d sets, error %v", name, best, len(a.Trials), err)
		}
	}
}

func TestAblationWithoutEvidence(t *testing.T) {
	if a, err := ablate(func(string, int) finding.Outcome { return finding.Missed }); err != nil || a.best() != nil ||
		len(a.Trials) != 12 {
		t.Errorf("when nothing passes: %+v, %v", a.best(), err)
	}
	if a, err := ablate(func(string, int) finding.Outcome { return finding.Invalid }); err == nil || len(a.Trials) != 1 {
		t.Errorf("when the variant itself is invalid: %d sets, %v", len(a.Trials), err)
	}
	a, err := ablate(func(set string, repeat int) finding.Outcome {
		if set == "b" || set == "c" && repeat > 0 {
			return finding.Overloaded
		}
		return met(strings.ContainsAny(set, "bc"))
	})
	if err != nil || !slices.Equal(a.inconclusive, []string{"only b", "only c"}) || a.best().Count(finding.Met) != 1 {
		t.Errorf("inconclusive %v, best %+v, error %v", a.inconclusive, a.best(), err)
	}
}
