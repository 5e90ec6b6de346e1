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

// ParseRange reads LOW..HIGH in any unit. Two whole numbers span whole numbers.
func ParseRange(text string) (Range, error) {
	lowText, highText, found := strings.Cut(text, "..")
	if !found || strings.HasPrefix(highText, ".") {
		return Range{}, errors.New("write a range as LOW..HIGH, such as 1..100, 0%..30% or 10ms..2s")
	}
	var low, high record.Limit
	for i, end := range []*record.Limit{&low, &high} {
		if text := []string{lowText, highText}[i]; end.UnmarshalText([]byte(text)) != nil {
			return Range{}, fmt.Errorf("%q is not a value such as 50, 10k, 20%%, 250ms or 64MB", text)
		}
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
	_, notPlain := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return err == nil && math.Abs(float64(n)-math.Round(float64(n))) < 1e-9 && (notPlain != nil || !strings.Contains(text, "."))
}

// exactAt narrows the span to the whole numbers that are still whole at a scale:
// at 0.1, the multiples of 10. Any other would run as one of its neighbours.
func (s Range) exactAt(scale float64) (Range, error) {
	for step := 1.0; step <= min(s.High, 1e6); step++ {
		if scaled := step * scale; math.Abs(scaled-math.Round(scaled)) > 1e-9 {
			continue
		}
		narrow := s
		narrow.Whole, narrow.step = true, step
		narrow.Low, narrow.High = math.Ceil(s.Low/step)*step, math.Floor(s.High/step)*step
		if narrow.Low < narrow.High {
			return narrow, nil
		}
		break
	}
	return s, fmt.Errorf("at scale %v, fewer than two values of the range are whole numbers; widen it, or use --scale 1", scale)
}

// text writes a value as a scenario reads it. A number has no suffix, since it
// may go to a program that knows none.
func (s Range) text(v float64) string {
	if s.Unit == record.Number {
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return record.Limit{Value: v, Unit: s.Unit}.String()
}

// snap gives the nearest value that is worth writing down.
func (s Range) snap(v float64) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	if s.Whole {
		step := max(s.step, 1)
		v = math.Round(v/step) * step
	}
	return min(max(v, s.Low), s.High)
}

// between gives a value to try between two, unless they are near enough.
func (s Range) between(a, b, precision float64) (float64, bool) {
	low, high := min(a, b), max(a, b)
	middle := s.snap(math.Sqrt(low * high))
	if low == 0 { // no ratio ever closes on 0, so the span sets the precision
		middle = s.snap(high / 2)
		return middle, middle > 0 && middle < high && (s.Whole || high > s.High*precision/4)
	}
	if middle <= low || middle >= high {
		middle = s.snap((low + high) / 2)
	}
	return middle, high > low*(1+precision) && middle > low && middle < high
}
