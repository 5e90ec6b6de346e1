package planreport

import (
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/analysis/plan"
	"github.com/cachedrill/cachedrill/scenarios"
)

func TestTextIsLabelledAndWarns(t *testing.T) {
	const yaml = `{duration: 2s, phases: {calm: 0s, peak: 1s}, mitigations: {warmup: true},
		traffic: {a: {from: 1s, rate: 9k, keys: {absent: random}}}}`
	parsed, err := scenarios.Parse("test.yaml", ".", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	scenario, err := parsed.Resolve(scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	estimate, err := plan.Of(scenario)
	if err != nil {
		t.Fatal(err)
	}
	text := Text(estimate)
	for _, want := range []string{
		"Estimate for test", "long run", "this run", "9,000/s", "may run in: peak.", "never ends",
		"Not modelled: warmup", "Assumptions",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
