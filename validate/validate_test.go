package main

import (
	"io"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/scenarios"
)

func TestEveryCheckHasAValidScenario(t *testing.T) {
	if all, _ := files.ReadDir("scenarios"); len(all) != len(checks()) {
		t.Errorf("%d files for %d checks", len(all), len(checks()))
	}
	for _, c := range checks() {
		d, err := scenarios.Open(filepath.Join("scenarios", c.name+".yaml"))
		if err == nil {
			_, err = d.Resolve(scenarios.Options{})
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyAValueInRangeIsOK(t *testing.T) {
	for value, want := range map[float64]bool{0.5: true, 0.51: true, 0.4: false, 0.6: false, math.NaN(): false} {
		for _, l := range []line{near("near", format.Number, value, 0.5, 0.05), points("points", value, 0.5, 2), between("between", format.Number, value, 0.5, 0.51)} {
			if l.ok != want {
				t.Errorf("%v: %+v", value, l)
			}
		}
	}
}

func TestABinaryThatFailsIsAMiss(t *testing.T) {
	var out strings.Builder
	if misses, err := validate(t.Context(), []string{"false", "renewal"}, &out); misses != 1 || err != nil || !strings.Contains(out.String(), "MISS") {
		t.Errorf("%d misses, error %v:\n%s", misses, err, &out)
	}
	if _, err := validate(t.Context(), []string{"false", "no-such-check"}, io.Discard); err == nil {
		t.Error("a filter that matches nothing passed")
	}
}
