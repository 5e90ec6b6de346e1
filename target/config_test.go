package target_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/cache"
)

func TestConfigSurvivesJSON(t *testing.T) {
	for _, preload := range []string{"all", "none", "25k", "{top: 25k}", "steady", "{steady: Peak}"} {
		var got target.Config
		all := strings.Join(cache.MitigationNames(), ": true, ") + ": true"
		c := configOf(t, `{cache: {preload: `+preload+`, batch: {top: 5, expires: 3s}}, mitigations: {`+all+`}}`)
		text, err := json.Marshal(c)
		must(t, err)
		must(t, json.Unmarshal(text, &got))
		if !reflect.DeepEqual(got, c) || len(got.Mitigations.Names()) != len(cache.MitigationNames()) {
			t.Errorf("%s came back as %+v", text, got)
		}
	}
}

func TestBatchSpreadsByTheVariantsJitter(t *testing.T) {
	for mitigations, want := range map[string][2]int{`{}`: {2000, 2000}, `{ttl_jitter: {spread: 20%}}`: {160, 240}} {
		r := newFixture(t, `{data: {products: 2000}, cache: {preload: none, batch: {top: 2000, expires: 60s}},
			mitigations: `+mitigations+`}`)
		t0 := time.Now()
		// 72 s are a tenth of the 720 s over which 20% of an hour spreads.
		within, err := target.LoadBatch(t.Context(), r.Config().Backends, r.Config().Settings, 1, t0, 132*time.Second)
		must(t, err)
		if within < want[0] || within > want[1] {
			t.Errorf("%s: %d keys fall due, want %d to %d", mitigations, within, want[0], want[1])
		}
		for id := range r.catalog.Top(2000) {
			ttl := r.redis.TTL(fmt.Sprint("cachedrill:product:", id))
			if ttl < 59*time.Second-time.Since(t0) || ttl > 780*time.Second {
				t.Fatalf("%s: product %d has a TTL of %v", mitigations, id, ttl)
			}
		}
	}
}
