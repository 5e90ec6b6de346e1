package system_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// The refusals rest on lists of who counts what, which must not drift from the service.
func TestTheReferenceServiceLacksJustWhatIsRefused(t *testing.T) {
	yaml := "duration: 50ms\nmax_lag: 1m\ndata: {products: 100}\ntraffic: {shoppers: {rate: 100}}\n" +
		"service: {instances: 2}\nvariants:\n  plain: {}\n  alone: {service: {instances: 1}, mitigations: {bloom: true}}\n"
	counters := slices.Concat(slices.Collect(maps.Values(system.CountedBy))...)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(counters))) {
		yaml += fmt.Sprintf("  %[1]s: {mitigations: {%[1]s: true}}\n", name)
	}
	document, err := scenarios.Parse("sources.yaml", t.TempDir(), []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	r := runner.New(runner.Options{Redis: "embedded", DB: "embedded"})
	defer r.Close()
	s, err := r.Prepare(t.Context(), document, scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	rec, err := r.Run(t.Context(), s, t.TempDir()+"/out")
	if err != nil {
		t.Fatal(err)
	}
	for i, run := range rec.Runs {
		uncounted := system.Uncounted(s.Variants[i : i+1])
		unmeasured := r.Capabilities(s, s.Variants[i]).Unmeasured
		for _, figure := range system.ServerFigures {
			_, measured := record.NewWindow(run.Intervals).Value(figure)
			if reason := uncounted[figure] + unmeasured[figure]; measured != (reason == "") {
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
		err := system.NewProvider(system.Options{Shard: shard}).CheckSources(s)
		if (err != nil) != (shard.Count > 1) {
			t.Errorf("shard %v: got %v", shard, err)
		}
	}
}
