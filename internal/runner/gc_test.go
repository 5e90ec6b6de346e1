package runner

import (
	"runtime/debug"
	"testing"

	"github.com/cachedrill/cachedrill/scenarios"
)

func TestTheCollectorsSettingGoesByTheRateAloneAndIsRestored(t *testing.T) {
	const hosts = 77
	defer debug.SetGCPercent(debug.SetGCPercent(hosts))
	current := func() int {
		percent := debug.SetGCPercent(hosts)
		debug.SetGCPercent(percent)
		return percent
	}
	for name, c := range map[string]struct {
		rate, more, gogc string
		goAPI            bool
		want             int
	}{
		"fast":               {rate: "500k", want: relaxedGCPercent},
		"with a local cache": {rate: "500k", more: "mitigations: {local_cache: true}", want: relaxedGCPercent},
		"slow":               {rate: "200k", want: hosts},
		"GOGC is set":        {rate: "500k", gogc: "50", want: hosts},
		"through the Go API": {rate: "500k", goAPI: true, want: hosts},
	} {
		t.Setenv("GOGC", c.gogc)
		d, err := scenarios.Parse("s.yaml", ".", []byte("duration: 1s\ntraffic: {a: {rate: "+c.rate+"}}\n"+c.more))
		if err != nil {
			t.Fatal(err)
		}
		s, err := d.Resolve(scenarios.Options{})
		if err != nil {
			t.Fatal(err)
		}
		restore := New(Options{TuneGC: !c.goAPI}).tuneGC(s)
		during := current()
		restore()
		if after := current(); during != c.want || after != hosts {
			t.Errorf("%s: GOGC was %d and then %d, want %d and %d", name, during, after, c.want, hosts)
		}
	}
}
