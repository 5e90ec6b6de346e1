// Package study answers questions that take many runs: the load or setting at
// which a variant still meets its expectations, and what each of its
// mitigations is worth.
package study

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A subject is one variant as a scenario of its own, with only those
// expectations that are goals. Each run is an edit of it, so that its record
// keeps the scenario that really ran. Its methods return changed copies.
type subject struct {
	written *scenarios.Scenario // with the one variant, unscaled and never edited
	tree    *settings.Tree
	goals   []goalText
}

// A goalText is a goal, and the YAML that states it.
type goalText struct {
	record.Expectation
	yaml string
}

// newSubject takes the named variant, or else the protected one. Its notes say
// what it decided.
func newSubject(d scenarios.Document, variants []string) (subject, []string, error) {
	if len(variants) > 1 {
		return subject{}, nil, errors.New("this command studies one variant; give --variant once")
	}
	written, err := d.Resolve(scenarios.Options{Variants: variants})
	if err != nil {
		return subject{}, nil, err
	}
	var notes []string
	v := protected(written.Variants)
	if len(written.Variants) > 1 {
		notes = append(notes, fmt.Sprintf("%s is the best protected of %d variants; --variant takes another.", v.Name, len(written.Variants)))
	}
	written.Variants = []scenarios.Variant{v}

	top := parse(d.YAML())
	own := top.At("variants", v.Name)
	s := subject{written: written, tree: settings.Merge(top, own)}
	s = s.with(settings.Text("", written.Name), "name").with(parse("{}").With(parse("{}"), v.Name), "variants")

	expect := top.At("expect")
	if own.At("expect") != nil {
		expect = settings.Concat(expect, own.At("expect"))
	}
	var goals []goalText
	var aside []string
	for i, e := range v.Expect {
		key, ok := goal(e)
		if !ok {
			aside = append(aside, verdict.Check{Expectation: e}.Wanted())
			continue
		}
		goals = append(goals, goalText{e, expect.At(strconv.Itoa(i)).Only(func(k string) bool { return k == key || k != "above" && k != "below" }).Line()})
	}
	if len(aside) > 0 {
		notes = append(notes, "Not judged, since a better service need not meet it: "+strings.Join(aside, "; ")+".")
	}
	return s.expecting(goals), notes, nil
}

// parse reads YAML that a tree wrote, or a constant.
func parse(yaml string) *settings.Tree {
	tree, err := settings.Parse("study", []byte(yaml))
	if err != nil {
		panic(err)
	}
	return tree
}

func (s subject) variant() scenarios.Variant { return s.written.Variants[0] }

func (s subject) with(value *settings.Tree, path ...string) subject {
	s.tree = s.tree.With(value, path...)
	return s
}

func (s subject) without(key string, from ...string) subject {
	if parent := s.tree.At(from...); parent.At(key) != nil {
		return s.with(parent.Only(func(k string) bool { return k != key }), from...)
	}
	return s
}

func (s subject) expecting(goals []goalText) subject {
	var items []string
	for _, g := range goals {
		items = append(items, g.yaml)
	}
	s.goals = goals
	return s.with(parse("["+strings.Join(items, ", ")+"]"), "expect")
}

// answering makes sure that a service cannot pass by refusing its load, and
// reports whether that took a goal of our own.
func (s subject) answering() (_ subject, added bool) {
	if slices.ContainsFunc(s.goals, func(g goalText) bool { return aboutAnswers(g.Expectation) }) {
		return s, false
	}
	floor := goalText{settings.Must[record.Expectation](leastAvailability), leastAvailability}
	return s.expecting(append(slices.Clip(s.goals), floor)), true
}

// keeping leaves on only these of the mitigations.
func (s subject) keeping(set []string) subject {
	if len(set) == 0 {
		return s.with(parse("{}"), "mitigations")
	}
	return s.with(s.tree.At("mitigations").Only(func(name string) bool { return slices.Contains(set, name) }), "mitigations")
}

// document gives the scenario of one repeat. Repeats count the seed up.
func (s subject) document(repeat int) (scenarios.Document, error) {
	s = s.with(parse(strconv.FormatUint(s.written.Seed+uint64(repeat), 10)), "seed")
	return scenarios.Parse("the scenario as probed", s.written.Document.Dir, []byte(s.tree.YAML()))
}
