package study

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/scenarios"
)

func document(t *testing.T, yaml string) scenarios.Document {
	t.Helper()
	d, err := scenarios.Parse("test.yaml", ".", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func resolve(t *testing.T, s scenarioBuilder) *scenarios.Scenario {
	t.Helper()
	d, err := s.document(2)
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := d.Resolve(scenarios.Options{})
	if err != nil {
		t.Fatalf("%v in\n%s", err, d.YAML())
	}
	return resolved
}

func wanted(s *scenarios.Scenario) (texts []string) {
	for _, e := range s.Variants[0].Expect {
		texts = append(texts, verdict.Check{Expectation: e}.Wanted())
	}
	return texts
}

const sale = `
duration: 10s
cache: {batch: {top: 10, expires: 3s}}
phases: {calm: 0s, peak: 2s}
traffic:
  shoppers: {rate: [{at: 0s, rate: 100}, {at: 2s, rate: 1000}, {at: 6s, rate: 1000}, {at: 8s, rate: 10}]}
  sale: {from: 2s, until: 6s, rate: 500}
  late: {from: 8s, rate: 5}
faults: [{at: 4s, for: 2s, kind: redis_kill}]
expect: [{metric: ok, above: 90}]
variants:
  v1.2:
    database: {connections: 7}
    mitigations: {bloom: {false_positive: 1%}}
    expect:
      - {metric: p99, above: 1ms, below: 20ms, during: peak}
      - {metric: db_demand, below: 100}
      - {metric: bloom_refusals, above: 10}
      - {metric: recovery, fault: redis_kill, below: 1s}
  piled-on:
    mitigations: {bloom: true, mutex: true}
    expect: [{metric: db_demand, above: 500}]
  bare: {}
`

func TestBuilderHoldsTheProtectedVariantAndItsObjectives(t *testing.T) {
	s, notes, err := newScenarioBuilder(document(t, sale), nil)
	if err != nil {
		t.Fatal(err)
	}
	got := resolve(t, s)
	if v := got.Variants[0]; v.Name != "v1.2" || v.Database.Connections != 7 || got.Seed != 3 || got.Name != "test" {
		t.Errorf("%s of %s: %d connections, seed %d", v.Name, got.Name, v.Database.Connections, got.Seed)
	}
	scaleFloors(got.Variants[0].Expect, 2)
	want := []string{
		"ok above 180/s", "p99 below 20ms during peak", "db_demand below 100/s", "recovery below 1s for fault redis_kill",
	}
	if !slices.Equal(wanted(got), want) || !strings.Contains(notes[1], "bloom_refusals above 10/s") {
		t.Errorf("objectives %q, notes %q", wanted(got), notes)
	}
	warm := resolve(t, s.warm())
	if len(warm.Faults) > 0 || warm.Variants[0].Cache.Batch != nil || len(wanted(warm)) != 3 {
		t.Errorf("warm:\n%s", warm.Document.YAML())
	}
}

func TestCacheLossHoldsThePeak(t *testing.T) {
	s, _, _ := newScenarioBuilder(document(t, sale), nil)
	fault, lasts, _ := s.cacheLoss("")
	got := resolve(t, s.withCacheLoss(fault, lasts, 5*time.Second))
	f := got.Faults
	if len(f) != 1 || f[0].RedisKill == nil || f[0].At != time.Second || got.Phases[recoveredPhase] != 8*time.Second {
		t.Errorf("faults %+v, phases %v", f, got.Phases)
	}
	if first, last := rateAt(got, 0), rateAt(got, got.Duration-1); first != 1500 || last != 1500 {
		t.Errorf("traffic runs from %v to %v", first, last)
	}
	if want := []string{"availability above 99% during recovered"}; !slices.Equal(wanted(got), want) {
		t.Errorf("objectives %q", wanted(got))
	}
}

func TestEveryBuiltInCanBeStudied(t *testing.T) {
	for _, name := range scenarios.Names() {
		d, _ := scenarios.Open(name)
		s, _, err := newScenarioBuilder(d, nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if s.variant().Name == "before" {
			t.Errorf("%s: the unprotected variant was chosen", name)
		}
		s.configurable = true
		fault, lasts, _ := s.cacheLoss("")
		recovery := s.withCacheLoss(fault, lasts, time.Second)
		for _, edited := range []scenarioBuilder{s.warm(), s.withMitigations(nil), recovery} {
			resolve(t, edited)
		}
	}
}
