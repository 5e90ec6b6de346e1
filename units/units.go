// Package units is the one grammar of counts, rates, ratios, sizes and
// durations, in files and flags alike. Each type has a Parse function, and a
// String that it reads back. [Unknown] is the error for a mistyped name.
package units

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

type (
	// Count is a whole number of things: 300000, 300_000, 300k, 1.5M, 30w, 30万.
	Count int64
	// Rate is a count per second, written with /s (the default), /m or /h.
	Rate float64
	// Ratio is a share of a whole: 99.5% or 0.995.
	Ratio float64
	// Size is a number of bytes: 512B, 10KB, 1MiB.
	Size int64
)

// maxValue keeps every whole number exact in a float64.
const maxValue = 1 << 53

var (
	quantity = regexp.MustCompile(`^\+?((?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?)\s*(.*)$`)

	// A lower-case m is left out: it could be milli, minutes or millions.
	multiples = map[string]float64{"": 1, "k": 1e3, "K": 1e3, "w": 1e4, "W": 1e4, "万": 1e4, "M": 1e6}
	periods   = map[string]float64{"s": 1, "m": 60, "h": 3600}
	sizes     = map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}
)

// parse reads a number and multiplies it by what its suffix stands for.
// factor gives 0 for a suffix that it does not know.
func parse(text, what string, factor func(suffix string) float64) (float64, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "-") {
		return 0, fmt.Errorf("%q is negative; write %s", text, what)
	}
	m := quantity.FindStringSubmatch(text)
	if m == nil || factor(m[2]) == 0 {
		return 0, fmt.Errorf("%q is not %s", text, what)
	}
	n, err := strconv.ParseFloat(strings.ReplaceAll(m[1], "_", ""), 64)
	n *= factor(m[2])
	if err != nil || n > maxValue {
		return 0, fmt.Errorf("%q is too large", text)
	}
	return n, nil
}

// ParseCount reads a count.
func ParseCount(text string) (Count, error) {
	n, err := parse(text, "a count such as 5000, 300k or 1.5M", func(s string) float64 { return multiples[s] })
	if err != nil {
		return 0, err
	}
	const tolerance = 1e-14 // 1.1k is 1100.0000000000002 in binary
	if math.Abs(n-math.Round(n)) > n*tolerance {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return Count(math.Round(n)), nil
}

// ParseRate reads a rate.
func ParseRate(text string) (Rate, error) {
	n, err := parse(text, "a rate such as 500, 300k/s or 6k/m", func(s string) float64 {
		multiple, period, found := strings.Cut(s, "/")
		if !found {
			period = "s"
		}
		seconds, ok := periods[strings.ToLower(strings.TrimSpace(period))]
		if !ok {
			return 0
		}
		return multiples[strings.TrimSpace(multiple)] / seconds
	})
	return Rate(n), err
}

// ParseRatio reads a ratio, which is at most 100%.
func ParseRatio(text string) (Ratio, error) {
	n, err := parse(text, "a ratio such as 99.5% or 0.995", func(s string) float64 {
		return map[string]float64{"": 1, "%": 0.01}[s]
	})
	n = roundNoise(n)
	if n > 1 {
		return 0, fmt.Errorf("%q is over 100%%; write a ratio such as 99.5%% or 0.995", text)
	}
	return Ratio(n), err
}

// ParseSize reads a size.
func ParseSize(text string) (Size, error) {
	n, err := parse(text, "a size such as 512B, 10KB or 1MiB", func(s string) float64 {
		return sizes[strings.ToLower(s)]
	})
	return Size(math.Round(n)), err
}

// ParseDuration reads a duration, which carries a unit and is not negative.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if d < 0 {
		return 0, fmt.Errorf("%q is negative", text)
	}
	if err == nil {
		return d, nil
	}
	if _, err := strconv.ParseFloat(text, 64); !errors.Is(err, strconv.ErrSyntax) {
		return 0, fmt.Errorf("%q has no unit; write %sms or %ss", text, text, text)
	}
	return 0, fmt.Errorf("%q is not a duration such as 250ms, 5s or 1h", text)
}

// roundNoise drops the binary noise of a multiplication, so that 99.99% is exactly
// the 0.9999 that a strict comparison expects.
func roundNoise(n float64) float64 {
	n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'g', 14, 64), 64)
	return n
}
