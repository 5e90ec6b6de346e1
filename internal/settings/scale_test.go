package settings

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestApplyScale(t *testing.T) {
	for _, c := range []struct {
		text   string
		factor float64
		path   string
		want   float64
	}{
		{"workers: 100", 0.1, "workers", 10},
		{"workers: 26", 0.1, "workers", 3}, // rounded
		{"workers: 10", 0.1, "workers", 2}, // held to its min
		{"", 0.01, "pool.size", 1},         // a default is scaled too, but never to 0
		{"spare: true", 2, "spare.size", 8},
		{"rate: 1", 0.25, "rate", 0.25},
		{"streams: {web: }", 3, "streams.web.rate", 15},
		{"faults: [{kind: resize}]", 2, "faults.0.kind.resize.size", 8},
	} {
		decoded := Must[config](c.text)
		scaled, err := ApplyScale(&decoded, c.factor)
		i := slices.IndexFunc(scaled, func(s Scaled) bool { return strings.Join(s.Path, ".") == c.path })
		if err != nil || i < 0 || scaled[i].Value != c.want {
			t.Errorf("%q times %v gave %+v, %v; want %s at %v", c.text, c.factor, scaled, err, c.path, c.want)
		}
	}
}

func TestApplyScaleChangesOnlyTaggedSettings(t *testing.T) {
	c := Must[config]("{workers: 25, skew: 2, pool: {size: 6, idle: 3}, streams: {web: }}")
	scaled, err := ApplyScale(&c, 0.5)
	if err != nil {
		t.Fatal(err)
	}
	want := "13 2 0/s {3 3} [{web 2.5/s}]"
	if got := fmt.Sprint(c.Workers, c.Skew, c.Rate, c.Pool, c.Streams); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	want = "[{[workers] 25 12.5 13 true} {[pool size] 6 3 3 true} {[streams web rate] 5 2.5 2.5 false}]"
	if got := fmt.Sprint(scaled); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestApplyScaleKeepsToTheRange(t *testing.T) {
	const want = "workers, multiplied by 200: 2000 is over the limit of 1k"
	if _, err := ApplyScale(new(Default[config]()), 200); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
