package compare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/parallel"
	"github.com/cachedrill/cachedrill/record"
)

// A match is a variant of each side, and their runs paired by seed.
type match struct {
	base, next string
	pairs      []pair
	unusable   []string // runs that prove nothing
	aborted    []string // new runs that an abort rule stopped
}

// A pair is a base run and a new run that got the same requests.
type pair struct{ base, next run }

// runs returns the paired runs of both sides.
func (m *match) runs() (runs []run) {
	for _, p := range m.pairs {
		runs = append(runs, p.base, p.next)
	}
	return runs
}

func (m *match) name() string {
	if m.base == m.next {
		return m.base
	}
	return m.base + " → " + m.next
}

func (s Side) names() (names []string) {
	for _, v := range s.Record.Variants {
		names = append(names, v.Name)
	}
	return names
}

// pick returns the side's variant: its own choice, its only one, or the other side's choice.
func (s Side) pick(other Side) (string, error) {
	name, names := s.Variant, s.names()
	if name == "" && len(names) == 1 {
		return names[0], nil
	}
	name = cmp.Or(name, other.Variant)
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("%s has no variant %q, only %q", s.Label, name, names)
	}
	return name, nil
}

// match decides which variant of the base each new variant is compared with.
func (r *Result) match(base, next Side) ([]match, error) {
	if base.Variant != "" || next.Variant != "" {
		a, errBase := base.pick(next)
		b, errNext := next.pick(base)
		return []match{{base: a, next: b}}, errors.Join(errBase, errNext)
	}
	var matches []match
	for _, name := range base.names() {
		if slices.Contains(next.names(), name) {
			matches = append(matches, match{base: name, next: name})
		}
	}
	if len(matches) == 0 {
		return nil, fmt.Errorf("no variant is in both (%q and %q); name one on each side, as DIR:VARIANT",
			base.names(), next.names())
	}
	for _, side := range []Side{base, next} {
		for _, name := range side.names() {
			if !slices.ContainsFunc(matches, func(m match) bool { return m.base == name }) {
				r.note("Variant %s is only in %s, and was not compared.", name, side.Label)
			}
		}
	}
	return matches, nil
}

// pairRuns fills in each match's pairs.
func (r *Result) pairRuns(base, next Side, matches []match) error {
	for i := range matches {
		m := &matches[i]
		olds, news := m.runsOf(base, m.base), m.runsOf(next, m.next)
		paired := m.pairBySeed(olds, news)
		if paired == 0 && len(olds) > 0 && len(news) > 0 {
			return fmt.Errorf("no run shares a seed (the first are %d and %d); run both with the same --seed",
				olds[0].Seed, news[0].Seed)
		}
		if left := len(olds) + len(news) - 2*paired; left > 0 {
			r.note("%s: %d runs have no partner with the same seed, and were left out.", m.name(), left)
		}
		r.checkRedos(m)
		failed := slices.DeleteFunc(news, func(n run) bool { return n.verdict.Verdict != verdict.Fail })
		if len(failed) > 0 {
			r.note("%s: %d new runs failed their own expectations, which a comparison does not judge.",
				m.name(), len(failed))
		}
	}
	return nil
}

// pairBySeed gives each base run the first free new run with its seed, and counts those that got one.
func (m *match) pairBySeed(olds, news []run) (paired int) {
	free := slices.Clone(news)
	for _, old := range olds {
		if i := slices.IndexFunc(free, func(n run) bool { return n.Seed == old.Seed }); i >= 0 {
			m.add(old, free[i])
			free = slices.Delete(free, i, i+1)
		}
	}
	return len(news) - len(free)
}

// checkRedos reports the runs that were made again. The generator may be late through
// the machine, but if it is so mostly beside one build, that build's worst runs are missing.
func (r *Result) checkRedos(m *match) {
	var inBase, inNew int
	for _, p := range m.pairs {
		inBase += p.base.Redos
		inNew += p.next.Redos
	}
	text := fmt.Sprintf("%s: %d base and %d new runs were made again because the generator fell behind",
		m.name(), inBase, inNew)
	if outnumbers(inNew, inBase, len(m.pairs)) {
		m.unusable = append(m.unusable, text+", so the new side may be taking its processors; run both sides again")
	} else if inBase+inNew > 0 {
		r.note("%s.", text)
	}
}

// runsOf returns a variant's runs, and notes those that are unsound or missing.
func (m *match) runsOf(side Side, variant string) (runs []run) {
	for i := range side.Record.Runs {
		if side.Record.Runs[i].Variant == variant {
			runs = append(runs, run{Run: &side.Record.Runs[i], header: &side.Record.Header})
		}
	}
	parallel.For(len(runs), func(i int) { runs[i].judge() })
	for _, one := range runs {
		if one.flaw != "" {
			m.unusable = append(m.unusable, fmt.Sprintf("%s, variant %s, repeat %d is %s",
				side.Label, variant, one.Repeat, one.flaw))
		}
	}
	// An abort rule ends the repeats too, and is judged on its own.
	aborted := slices.ContainsFunc(side.Record.Runs, func(r record.Run) bool { return r.Ending == record.Aborted })
	if len(runs) < side.Record.Repeats && !aborted {
		m.unusable = append(m.unusable, fmt.Sprintf("%s, variant %s has only %d of its %d runs",
			side.Label, variant, len(runs), side.Record.Repeats))
	}
	return runs
}

// add keeps a pair if both of its runs can be compared, and otherwise notes why not.
func (m *match) add(old, next run) {
	switch {
	case old.flaw != "" || next.flaw != "": // runsOf has noted it
	case old.Ending == record.Aborted:
		m.unusable = append(m.unusable, fmt.Sprintf("%s: an abort rule stopped base repeat %d, so it is no baseline",
			m.name(), old.Repeat))
	case next.Ending == record.Aborted:
		m.aborted = append(m.aborted, fmt.Sprintf("%s: an abort rule stopped new repeat %d, but not its base",
			m.name(), next.Repeat))
	default:
		m.pairs = append(m.pairs, pair{old, next})
	}
}
