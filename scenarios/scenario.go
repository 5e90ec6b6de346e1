package scenarios

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

// A Scenario is a document that has been checked and scaled.
type Scenario struct {
	Common
	Variants []Variant
	Options  Options
	Document Document
}

// A Variant is one way to run a scenario: the top-level Setup with the variant's own merged over it.
type Variant struct {
	Name string
	Setup
	tree   *settings.Tree // the merged settings, which give errors their lines
	scaled []settings.Scaled
	// unscalable lists, by index, the expectations that cannot be judged at this scale.
	unscalable []int
}

// Plan is the load that one run of a variant offers.
func (s *Scenario) Plan(v Variant, repeat int, shard record.Shard) loadgen.Plan {
	return loadgen.Plan{
		Streams: s.Traffic, Keyspace: int64(v.Data.Products), Retries: v.Retries,
		Duration: s.Duration, Settle: s.Settle, Timeout: s.Timeout, Interval: s.Interval,
		Seed: s.Seed + uint64(repeat), Shard: shard, IDsOnly: v.IsReference(),
	}
}

// SteadyPhase is the stretch of the run under whose mean traffic a variant with cache.preload: steady has
// long been: the phase that it names, or else the first, or else the whole run.
func (s *Scenario) SteadyPhase(v Variant) record.Phase {
	for _, phase := range s.sortedPhases() {
		if name := *v.Cache.Preload.Steady; name == "" || name == phase.Name {
			return phase
		}
	}
	return record.Phase{Name: "the whole run", Until: s.Duration}
}

// PeakRate is the most requests a second that the scenario offers.
func (s *Scenario) PeakRate() float64 {
	return math.Ceil(s.Plan(s.Variants[0], 0, record.Shard{}).PeakRate())
}

// Files lists the key, trace and certificate files that the scenario reads.
func (s *Scenario) Files() (files []string) {
	for _, v := range s.Variants {
		files = append(files, settings.Files(&config{s.Common, v.Setup})...)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// ErrorAt adds to err the path of one of the variant's settings, and its line.
func (v Variant) ErrorAt(err error, path ...string) error { return v.tree.ErrorAt(err, path...) }

// Slot is the time from one run's start to the next under --start-at.
func (s *Scenario) Slot() time.Duration { return s.Settle + s.Duration + s.Timeout + s.Pause }

func (s *Scenario) streamNames() (names []string) {
	for _, stream := range s.Traffic {
		names = append(names, stream.Name)
	}
	return names
}

// sortedPhases lists the phases in order of time.
func (s *Scenario) sortedPhases() (phases []record.Phase) {
	for name, from := range s.Phases {
		phases = append(phases, record.Phase{Name: name, From: from, Until: s.Duration})
	}
	slices.SortFunc(phases, func(a, b record.Phase) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Name, b.Name))
	})
	for i := 1; i < len(phases); i++ {
		phases[i-1].Until = phases[i].From
	}
	return phases
}
