package plan

import (
	"errors"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A Plan is the estimate for every variant of a scenario. Rates are per second.
type Plan struct {
	// Kind is always "estimate", so that no reader takes it for a result.
	Kind        string    `json:"kind"`
	Scenario    string    `json:"scenario"`
	Products    float64   `json:"products"`
	Variants    []Variant `json:"variants"`
	Assumptions []string  `json:"assumptions"`
}

// A Variant is the estimate for one variant.
type Variant struct {
	Name        string   `json:"name"`
	Mitigations []string `json:"mitigations"`
	Instances   int      `json:"instances"`
	// DBCapacity is nil for a bare server, whose capacity is not known.
	DBCapacity *float64 `json:"db_capacity"`
	Bloom      *Bloom   `json:"bloom"`
	Phases     []Phase  `json:"phases"`
	Expiries   []Expiry `json:"expiry_peaks"`
	Warnings   []string `json:"warnings"`
}

// A Phase is the estimate at one phase's mean traffic.
type Phase struct {
	Name    string  `json:"name"`
	From    float64 `json:"from_s"`
	Until   float64 `json:"until_s"`
	Offered float64 `json:"offered"`
	Writes  float64 `json:"db_writes"`
	// LongRun is with this traffic held for many TTLs.
	LongRun Figures `json:"long_run"`
	// Run is what the phase shows in the scenario's own run, without its faults.
	Run       *Figures  `json:"run"`
	ColdStart ColdStart `json:"cold_start"`
}

// Figures are named and counted as in a result. A layer that nothing reaches has no ratio.
type Figures struct {
	LocalHitRatio *float64 `json:"local_hit_ratio"`
	RedisHitRatio *float64 `json:"redis_hit_ratio"`
	RedisLookups  float64  `json:"redis_lookups"`
	DBDemand      float64  `json:"db_demand"`
	RedisExpired  float64  `json:"redis_expired"`
	RedisKeys     float64  `json:"redis_keys"`
	RedisMemory   float64  `json:"redis_memory"`
}

// Of estimates a scenario, and what its own run would show.
func Of(s *scenarios.Scenario) (*Plan, error) { return estimate(s, true) }

// OfSample estimates a scenario that is not meant to be run: its traces are
// samples of traffic that goes on, and never end or loop.
func OfSample(s *scenarios.Scenario) (*Plan, error) { return estimate(s, false) }

func estimate(s *scenarios.Scenario, withRun bool) (*Plan, error) {
	if !s.Variants[0].IsReference() {
		err := errors.New("plan cannot see into your own service; remove target, " +
			"and describe the service under cache, database, service and mitigations")
		return nil, s.Variants[0].ErrorAt(err, "target")
	}
	traffic, err := newTraffic(s, withRun, false)
	if err != nil {
		return nil, err
	}
	phases := s.Header().Phases
	if len(phases) == 0 {
		phases = []record.Phase{{Name: "all", Until: s.Duration}}
	}
	p := &Plan{Kind: "estimate", Scenario: s.Name, Products: traffic.products}
	p.Assumptions = append(assumptions(s, withRun), traffic.notes...)
	for _, v := range s.Variants {
		m := newModel(v, traffic)
		variant := m.estimateLongRun(phases)
		if withRun {
			for i, figures := range m.estimateRun(s, phases) {
				variant.Phases[i].Run = &figures
			}
		}
		variant.Warnings = m.warnings(variant)
		p.Variants = append(p.Variants, variant)
	}
	return p, nil
}

// estimateLongRun gives each phase's steady state, and the bursts that are worked out from it.
func (m *model) estimateLongRun(phases []record.Phase) Variant {
	mitigations := append([]string{}, m.Mitigations.Names()...) // [] in JSON, not null
	v := Variant{Name: m.Name, Mitigations: mitigations, Instances: m.Service.Instances, Bloom: m.bloom}
	if m.Database.QueryTime > 0 {
		v.DBCapacity = new(float64(m.Database.Connections) / m.Database.QueryTime.Seconds())
	}
	var busiestKeys []key
	mostOffered := -1.0
	for _, phase := range phases {
		p := Phase{Name: phase.Name, From: phase.From.Seconds(), Until: phase.Until.Seconds()}
		rates := m.traffic.rates(phase.From, phase.Until)
		for i, rate := range rates {
			p.Offered += rate
			p.Writes += rate * float64(m.traffic.streams[i].Writes)
		}
		keys := m.newKeys()
		p.LongRun = m.figures(m.advance(keys, rates, timeStep{length: forever}))
		p.ColdStart = m.coldStart(keys, p.LongRun.DBDemand, m.readCapacity(v.DBCapacity, p.Writes))
		v.Phases = append(v.Phases, p)
		if p.Offered > mostOffered {
			busiestKeys, mostOffered = keys, p.Offered
		}
	}
	v.Expiries = m.expiryPeaks(busiestKeys)
	return v
}
