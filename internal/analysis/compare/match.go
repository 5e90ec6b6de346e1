package compare

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
)

// A match is a variant of each side, and their runs paired by seed.
type match struct {
	base, next string
	pairs      []pair
	unsound    []string // runs that prove nothing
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
	} else if name == "" {
		name = other.Variant
	}
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("%s has no variant %q, only %q", s.Label, name, names)
	}
	return name, nil
}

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
		return nil, fmt.Errorf("no variant is in both (%q and %q); name one on each side, as DIR:VARIANT", base.names(), next.names())
	}
	for _, side := range []Side{base, next} {
		for _, name := range side.names() {
			if !slices.ContainsFunc(matches, func(m match) bool { return m.base == name }) {
				r.Notes = append(r.Notes, fmt.Sprintf("Variant %s is only in %s, and was not compared.", name, side.Label))
			}
		}
	}
	return matches, nil
}

func (r *Result) pairRuns(base, next Side, matches []match) error {
	judgedBase := verdict.Judge(base.Record)
	judgedNext := judgedBase
	if next.Record != base.Record {
		judgedNext = verdict.Judge(next.Record)
	}
	for i := range matches {
		m := &matches[i]
		olds, news := m.runsOf(base, m.base, judgedBase), m.runsOf(next, m.next, judgedNext)
		paired, rest := 0, slices.Clone(news)
		for _, old := range olds {
			if j := slices.IndexFunc(rest, func(n run) bool { return n.Seed == old.Seed }); j >= 0 {
				m.add(old, rest[j])
				paired, rest = paired+1, slices.Delete(rest, j, j+1)
			}
		}
		if paired == 0 && len(olds) > 0 && len(news) > 0 {
			return fmt.Errorf("no run shares a seed (the first are %d and %d); run both with the same --seed", olds[0].Seed, news[0].Seed)
		}
		if left := len(olds) + len(news) - 2*paired; left > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("%s: %d runs have no partner with the same seed, and were left out.", m.name(), left))
		}
		r.weighRedos(m)
		if failed := len(slices.DeleteFunc(news, func(n run) bool { return n.verdict.Verdict != verdict.Fail })); failed > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("%s: %d new runs failed their own expectations, which a comparison does not judge.", m.name(), failed))
		}
	}
	return nil
}

// weighRedos owns up to the runs that were made again. The generator may be late through
// the machine, but if it is so mostly beside one build, that build's worst runs are missing.
func (r *Result) weighRedos(m *match) {
	var inBase, inNew int
	for _, p := range m.pairs {
		inBase += p.base.Redos
		inNew += p.next.Redos
	}
	text := fmt.Sprintf("%s: %d base and %d new runs were made again because the generator fell behind",
		m.name(), inBase, inNew)
	if outnumbers(inNew, inBase, len(m.pairs)) {
		m.unsound = append(m.unsound, text+", so the new side may be taking its processors; run both sides again")
	} else if inBase+inNew > 0 {
		r.Notes = append(r.Notes, text+".")
	}
}

// runsOf returns a variant's runs, and notes those that are unsound or missing.
func (m *match) runsOf(side Side, variant string, judged verdict.Result) (runs []run) {
	for i := range side.Record.Runs {
		if side.Record.Runs[i].Variant != variant {
			continue
		}
		one := newRun(&side.Record.Header, &side.Record.Runs[i], judged.Runs[i])
		runs = append(runs, one)
		if one.flaw != "" {
			m.unsound = append(m.unsound, fmt.Sprintf("%s, variant %s, repeat %d is %s",
				side.Label, variant, one.Repeat, one.flaw))
		}
	}
	// An abort rule ends the repeats too, and is judged on its own.
	aborted := slices.ContainsFunc(side.Record.Runs, func(r record.Run) bool { return r.Ending == record.Aborted })
	if len(runs) < side.Record.Repeats && !aborted {
		m.unsound = append(m.unsound, fmt.Sprintf("%s, variant %s has only %d of its %d runs", side.Label, variant, len(runs), side.Record.Repeats))
	}
	return runs
}

func (m *match) add(old, next run) {
	switch {
	case old.flaw != "" || next.flaw != "":
	case old.Ending == record.Aborted:
		m.unsound = append(m.unsound, fmt.Sprintf("%s: an abort rule stopped base repeat %d, so it is no baseline", m.name(), old.Repeat))
	case next.Ending == record.Aborted:
		m.aborted = append(m.aborted, fmt.Sprintf("%s: an abort rule stopped new repeat %d, but not its base", m.name(), next.Repeat))
	default:
		m.pairs = append(m.pairs, pair{old, next})
	}
}
