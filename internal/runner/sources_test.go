package runner

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// The refusals rest on lists of who counts what, which must not drift from the service.
func TestTheReferenceServiceLacksJustWhatIsRefused(t *testing.T) {
	yaml := "duration: 50ms\nmax_lag: 1m\ndata: {products: 100}\ntraffic: {shoppers: {rate: 100}}\nvariants:\n  plain: {}\n"
	counters := slices.Concat(slices.Collect(maps.Values(countedBy))...)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(counters))) {
		yaml += fmt.Sprintf("  %[1]s: {mitigations: {%[1]s: true}}\n", name)
	}
	document, err := scenarios.Parse("sources.yaml", t.TempDir(), []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	lab := New(Options{Redis: "embedded", DB: "embedded"})
	defer lab.Close()
	s, err := lab.Prepare(t.Context(), document, scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	rec, err := lab.Run(t.Context(), s, t.TempDir()+"/out")
	if err != nil {
		t.Fatal(err)
	}
	for i, run := range rec.Runs {
		alone := mitigationLacks(&scenarios.Scenario{Variants: s.Variants[i : i+1]})
		for _, figure := range serverFigures() {
			_, measured := record.NewWindow(run.Intervals).Value(figure)
			if reason := alone(figure) + lab.referenceLacks(figure); measured != (reason == "") {
				t.Errorf("%s, %s: measured is %t, and the refusal is %q", run.Variant, figure, measured, reason)
			}
		}
	}
}

func TestShardsRefuseAnAbortRuleThatOnlyOneCouldWatch(t *testing.T) {
	const yaml = `
duration: 1s
traffic: {shoppers: {rate: 100}}
target: {url: "http://127.0.0.1:1/{key}", reference: true}
abort: [{metric: db_demand, above: 100}]`
	document, err := scenarios.Parse("shards.yaml", t.TempDir(), []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	s, err := document.Resolve(scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, shard := range []record.Shard{{Count: 1}, {Count: 2}, {Index: 1, Count: 2}} {
		if err := New(Options{Shard: shard}).refuseSourceless(s); (err != nil) != (shard.Count > 1) {
			t.Errorf("shard %v: got %v", shard, err)
		}
	}
}
