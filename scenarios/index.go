package scenarios

import (
	"slices"

	"github.com/cachedrill/cachedrill/record"
)

// An index holds the names that expectations refer to. Resolve builds it once,
// so that checking an expectation does not go over every phase and fault.
type index struct {
	phases map[string]record.Phase
	faults []string // kinds and names, sorted and each once
}

func newIndex(s *Scenario) index {
	x := index{phases: make(map[string]record.Phase, len(s.Phases))}
	for _, p := range s.phases() {
		x.phases[p.Name] = p
	}
	for _, step := range s.Faults {
		x.faults = append(x.faults, step.Kind())
		if step.Name != "" {
			x.faults = append(x.faults, step.Name)
		}
	}
	slices.Sort(x.faults)
	x.faults = slices.Compact(x.faults)
	return x
}

func (x index) phase(name string) (record.Phase, bool) {
	p, found := x.phases[name]
	return p, found
}

func (x index) hasFault(name string) bool {
	_, found := slices.BinarySearch(x.faults, name)
	return found
}
