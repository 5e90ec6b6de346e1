package units

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func check[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad map[string]string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(text); err != nil || got != want {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range bad {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave error %v; want one saying %q", text, err, want)
		}
	}
}

func TestCounts(t *testing.T) {
	check(t, ParseCount,
		map[string]Count{
			"300000": 3e5, "300_000": 3e5, "300k": 3e5, "300K": 3e5, "1.5M": 15e5, "30w": 3e5, "30万": 3e5,
			"1.1k": 1100, "3 k": 3000, "1e3": 1000,
		},
		map[string]string{
			"1.5": "whole", "-1": "negative", "5m": "not a count", "1,000": "not a count",
			"": "not a count", "1e999": "too large", "NaN": "not a count",
		})
}

func TestRates(t *testing.T) {
	check(t, ParseRate,
		map[string]Rate{"300k": 3e5, "300k/s": 3e5, "6k/m": 100, "3600/h": 1, "30万/s": 3e5, "0.5": 0.5},
		map[string]string{"5/d": "not a rate", "5s": "not a rate", "/s": "not a rate", "-5/s": "negative"})
}

func TestRatios(t *testing.T) {
	check(t, ParseRatio,
		map[string]Ratio{"99.5%": 0.995, "0.995": 0.995, "99.99%": 0.9999, "100%": 1, "0.01 %": 0.0001},
		map[string]string{"99.5": "over 100%", "101%": "over 100%", "half": "not a ratio"})
}

func TestSizes(t *testing.T) {
	check(t, ParseSize,
		map[string]Size{"512B": 512, "10KB": 1e4, "10kb": 1e4, "1MiB": 1 << 20, "1.5 KiB": 1536},
		map[string]string{"10k": "not a size"})
}

func TestDurationsNeedAUnit(t *testing.T) {
	check(t, func(s string) (string, error) { d, err := ParseDuration(s); return d.String(), err },
		map[string]string{"1s": "1s", "1h 30m": "1h30m0s", "0": "0s"},
		map[string]string{"5000": "write 5000ms or 5000s", "-1s": "negative", "1d": "not a duration"})
}

func roundTrip[T interface {
	comparable
	fmt.Stringer
}](t *rapid.T, v T, parse func(string) (T, error)) {
	if got, err := parse(v.String()); err != nil || got != v {
		t.Fatalf("%#v is written %q and read as %#v, %v", v, v, got, err)
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(0, 1e6).Draw(t, "n") * rapid.SampledFrom([]int64{1, 100, 1024, 1e5}).Draw(t, "times")
		roundTrip(t, Count(n), ParseCount)
		roundTrip(t, Size(n), ParseSize)
		roundTrip(t, Ratio(float64(n%1e6)/1e6), ParseRatio)
	})
}

func TestUnknownOffersTheNearestName(t *testing.T) {
	valid := []string{"duration", "timeout"}
	for name, want := range map[string]string{
		"Timout": `did you mean "timeout"?`, "zzz": "choose from duration, timeout",
	} {
		if err := Unknown("key", name, valid); !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func FuzzUnits(f *testing.F) {
	for _, text := range []string{"1.5M/h", "30万", "99.5%", "1.5 KiB", "1h 30m"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		inRange := func(n, most float64, err error) {
			if err == nil && !(n >= 0 && n <= most) {
				t.Fatalf("%q gave %v", text, n)
			}
		}
		rate, err := ParseRate(text)
		inRange(float64(rate), maxValue, err)
		count, err := ParseCount(text)
		inRange(float64(count), maxValue, err)
		size, err := ParseSize(text)
		inRange(float64(size), maxValue, err)
		ratio, err := ParseRatio(text)
		inRange(float64(ratio), 1, err)
		duration, err := ParseDuration(text)
		inRange(float64(duration), math.MaxInt64, err)
	})
}
