package trace

import (
	"errors"
	"testing"
	"time"
)

func TestTimesWithAnExponent(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1.7159400000002E+09": 1715940000*time.Second + 200*time.Microsecond,
		"1.715940000123e12":   1715940000123 * time.Millisecond,
		"5e-05":               50 * time.Microsecond,
		"2.5e0":               2500 * time.Millisecond,
	} {
		if got, err := new(timeParser).parse(text); got != want || err != nil {
			t.Errorf("%s gave %v, %v; want %v", text, got, err, want)
		}
	}
	if _, err := new(timeParser).parse("1.71594E+09"); !errors.Is(err, errRounded) {
		t.Errorf("a rounded time gave %v", err)
	}
}
