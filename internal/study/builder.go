package study

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A scenarioBuilder is the variant under study, rewritten as a scenario of its own
// whose only expectations are objectives. Each run edits its YAML, so that the run's
// record holds the scenario that really ran. Its methods return changed copies.
type scenarioBuilder struct {
	original   *scenarios.Scenario // with the one variant, unscaled and never edited
	tree       *settings.Tree
	objectives []objective
	// configurable says that the scenario's cache settings reach the service, as in system.Capabilities.
	configurable bool
}

// newScenarioBuilder takes the named variant, or else the best protected. Its notes say what it decided.
func newScenarioBuilder(d scenarios.Document, variants []string) (b scenarioBuilder, notes []string, err error) {
	if len(variants) > 1 {
		return b, nil, errors.New("this command studies one variant; give --variant once")
	}
	b.original, err = d.Resolve(scenarios.Options{Variants: variants})
	if err != nil {
		return b, nil, err
	}
	v := bestProtected(b.original.Variants)
	if n := len(b.original.Variants); n > 1 {
		notes = append(notes, fmt.Sprintf("%s is the best protected of %d variants; --variant takes another.", v.Name, n))
	}
	b.original.Variants = []scenarios.Variant{v}

	// The variant's settings move to the top level, and only its name is left under variants.
	shared := mustParse(d.YAML())
	own := shared.At("variants", v.Name)
	b.tree = settings.Merge(shared, own).With(settings.Text("", b.original.Name), "name")
	b = b.with("{}", "variants").with("{}", "variants", v.Name)

	written := shared.At("expect")
	if own.At("expect") != nil {
		written = settings.Concat(written, own.At("expect"))
	}
	objectives, setAside := splitObjectives(v.Expect, written)
	if len(setAside) > 0 {
		notes = append(notes, "Not judged, since a better service need not meet it: "+strings.Join(setAside, "; ")+".")
	}
	return b.withObjectives(objectives), notes, nil
}

// mustParse reads YAML that a tree wrote, or a constant.
func mustParse(yaml string) *settings.Tree {
	tree, err := settings.Parse("study", []byte(yaml))
	if err != nil {
		panic(err)
	}
	return tree
}

func (b scenarioBuilder) variant() scenarios.Variant { return b.original.Variants[0] }

// with sets what is at a path to a value in YAML.
func (b scenarioBuilder) with(yaml string, path ...string) scenarioBuilder {
	b.tree = b.tree.With(mustParse(yaml), path...)
	return b
}

// without removes a key from the mapping at a path, if it is there.
func (b scenarioBuilder) without(key string, path ...string) scenarioBuilder {
	if parent := b.tree.At(path...); parent.At(key) != nil {
		b.tree = b.tree.With(parent.Only(func(k string) bool { return k != key }), path...)
	}
	return b
}

func (b scenarioBuilder) withObjectives(objectives []objective) scenarioBuilder {
	var items []string
	for _, o := range objectives {
		items = append(items, o.yaml)
	}
	b.objectives = objectives
	return b.with("["+strings.Join(items, ", ")+"]", "expect")
}

// judgesAnswers reports whether a service that refused its load would miss an objective.
func (b scenarioBuilder) judgesAnswers() bool {
	return slices.ContainsFunc(b.objectives, func(o objective) bool { return isAboutAnswers(o.Expectation) })
}

func (b scenarioBuilder) withDefaultObjective() scenarioBuilder {
	floor := objective{settings.Must[record.Expectation](defaultObjective), defaultObjective}
	return b.withObjectives(append(slices.Clip(b.objectives), floor))
}

// withMitigations leaves on only these of the variant's mitigations.
func (b scenarioBuilder) withMitigations(set []string) scenarioBuilder {
	if len(set) == 0 {
		return b.with("{}", "mitigations")
	}
	kept := b.tree.At("mitigations").Only(func(name string) bool { return slices.Contains(set, name) })
	b.tree = b.tree.With(kept, "mitigations")
	return b
}

// document gives the scenario of one repeat. Repeats count the seed up.
func (b scenarioBuilder) document(repeat int) (scenarios.Document, error) {
	b = b.with(strconv.FormatUint(b.original.Seed+uint64(repeat), 10), "seed")
	return scenarios.Parse("the scenario as probed", b.original.Document.Dir, []byte(b.tree.YAML()))
}
