package study

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// A Range is the values that a search may try.
type Range struct {
	Low, High float64
	Unit      record.Unit
	Whole     bool
	// step, if set, keeps whole values to its multiples.
	step float64
}

// ParseRange reads LOW..HIGH in any unit. Between two whole numbers, only whole numbers are tried.
func ParseRange(text string) (Range, error) {
	lowText, highText, found := strings.Cut(text, "..")
	if !found || strings.HasPrefix(highText, ".") {
		return Range{}, errors.New("write a range as LOW..HIGH, such as 1..100, 0%..30% or 10ms..2s")
	}
	var low, high record.Limit
	const notAValue = "%q is not a value such as 50, 10k, 20%%, 250ms or 64MB"
	if low.UnmarshalText([]byte(lowText)) != nil {
		return Range{}, fmt.Errorf(notAValue, lowText)
	}
	if high.UnmarshalText([]byte(highText)) != nil {
		return Range{}, fmt.Errorf(notAValue, highText)
	}
	switch {
	case low.Unit != high.Unit && low.Value != 0:
		return Range{}, fmt.Errorf("%s and %s are not in the same unit", lowText, highText)
	case low.Value >= high.Value:
		return Range{}, fmt.Errorf("%s is not less than %s", lowText, highText)
	}
	whole := high.Unit == record.Bytes || high.Unit == record.Number && isWhole(lowText) && isWhole(highText)
	return Range{Low: low.Value, High: high.Value, Unit: high.Unit, Whole: whole}, nil
}

// isWhole takes 1.5k as whole, and 1.0 as a wish for fractions.
func isWhole(text string) bool {
	n, err := units.ParseRate(text)
	_, plainErr := strconv.ParseFloat(strings.TrimSpace(text), 64)
	isPlainDecimal := plainErr == nil && strings.Contains(text, ".")
	return err == nil && isNearlyWhole(float64(n)) && !isPlainDecimal
}

func isNearlyWhole(x float64) bool { return math.Abs(x-math.Round(x)) < 1e-9 }

// wholeAt narrows the range to the whole numbers that are still whole at a scale:
// at 0.1, the multiples of 10. Any other would run as one of its neighbours.
func (r Range) wholeAt(scale float64) (Range, error) {
	const maxStep = 1e6
	step := 1.0
	for step <= maxStep && !isNearlyWhole(step*scale) {
		step++
	}
	r.Whole, r.step = true, step
	r.Low, r.High = math.Ceil(r.Low/step)*step, math.Floor(r.High/step)*step
	if step > min(r.High, maxStep) || r.Low >= r.High {
		return r, fmt.Errorf("at scale %v, fewer than two values of the range are whole numbers; "+
			"widen it, or use --scale 1", scale)
	}
	return r, nil
}

// text writes a value as a scenario reads it. A number has no suffix, since it
// may go to a program that knows none.
func (r Range) text(v float64) string {
	if r.Unit == record.Number {
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return record.Limit{Value: v, Unit: r.Unit}.String()
}

// round gives the nearest value of the range that has three significant digits.
func (r Range) round(v float64) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	if r.Whole {
		step := max(r.step, 1)
		v = math.Round(v/step) * step
	}
	return min(max(v, r.Low), r.High)
}

// midpoint gives a value to try between two, on a log scale, or false if they are
// within precision of each other or have no value between them.
func (r Range) midpoint(a, b, precision float64) (float64, bool) {
	low, high := min(a, b), max(a, b)
	middle := r.round(math.Sqrt(low * high))
	if low == 0 { // no ratio ever closes on 0, so the range sets the precision
		middle = r.round(high / 2)
		return middle, middle > 0 && middle < high && (r.Whole || high > r.High*precision/4)
	}
	if middle <= low || middle >= high {
		middle = r.round((low + high) / 2)
	}
	return middle, high > low*(1+precision) && middle > low && middle < high
}
