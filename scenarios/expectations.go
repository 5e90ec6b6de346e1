package scenarios

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

func (s *Scenario) checkExpectation(e record.Expectation) error {
	length := s.Duration
	if e.During != "" {
		i := slices.IndexFunc(s.phases(), func(p record.Phase) bool { return p.Name == e.During })
		if i < 0 {
			return units.Unknown("phase", e.During, slices.Sorted(maps.Keys(s.Phases)))
		}
		length = s.phases()[i].Until - s.phases()[i].From
	}
	if e.Each > length {
		return fmt.Errorf("each (%v) is longer than the %v that it judges", e.Each, length)
	}
	var faults []string
	for _, step := range s.Faults {
		if faults = append(faults, step.Kind()); step.Name != "" {
			faults = append(faults, step.Name)
		}
	}
	if e.Fault != "" && !slices.Contains(faults, e.Fault) {
		return units.Unknown("fault", e.Fault, faults)
	}
	return errors.Join(s.onInterval(e.Each), s.checkStreams(e.Traffic))
}
