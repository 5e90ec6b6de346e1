package chart

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
)

// An Axis covers Min to Max and widens to round values that hold all its data.
// If both are 0 it follows the data alone, from 0 when it is linear.
type Axis struct {
	Min, Max float64
	Exact    bool // keep Min and Max as they are; data outside is drawn at the edge
	Log      bool // values of 0 or less are drawn at the low edge, which is then marked 0
	Format   func(float64) string
	Ticks    []plot.Tick // chosen automatically if nil
	Label    string      // under an X axis
}

// An extent is the range of some data.
type extent struct{ low, high, lowPositive float64 }

func noExtent() extent { return extent{math.Inf(1), math.Inf(-1), math.Inf(1)} }

func (e *extent) add(v float64) {
	if !finite(v) {
		return
	}
	e.low, e.high = min(e.low, v), max(e.high, v)
	if v > 0 {
		e.lowPositive = min(e.lowPositive, v)
	}
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// fit settles the range and about so many ticks. The range is never empty, and
// positive if logarithmic: gonum panics otherwise.
func (a Axis) fit(data extent, ticks int) Axis {
	isUsableRange := a.Max > a.Min && (!a.Log || a.Min > 0)
	a.Exact = a.Exact && isUsableRange
	if a.Exact {
		data = noExtent()
	}
	hasZeros := a.Log && data.low <= 0
	data.add(a.Min)
	data.add(a.Max)
	var low, high float64
	var values []float64
	if a.Log {
		low, high, values = logTicks(data, ticks)
	} else {
		low, high, values = linearTicks(data.low, data.high, ticks)
	}
	if hasZeros {
		low /= max(3, math.Pow(high/low, 0.15)) // room for the label
		values = append(values, low)
	}
	if !a.Exact {
		a.Min, a.Max = low, high
	}
	if a.Format == nil {
		a.Format = func(v float64) string { return strconv.FormatFloat(v, 'g', 6, 64) }
	}
	if a.Ticks == nil {
		for _, v := range values {
			a.Ticks = append(a.Ticks, plot.Tick{Value: v, Label: a.Format(v)})
		}
		if hasZeros {
			a.Ticks[len(values)-1].Label = a.Format(0)
		}
	}
	return a
}

// logTicks puts ticks on powers of ten, skipping some if there are too many.
func logTicks(data extent, ticks int) (low, high float64, values []float64) {
	if !finite(data.lowPositive) {
		data.lowPositive, data.high = 1, 10
	}
	first := int(math.Floor(math.Log10(data.lowPositive) + 1e-9))
	last := max(int(math.Ceil(math.Log10(data.high)-1e-9)), first+1)
	for power := first; power <= last; power += (last-first-1)/(ticks+1) + 1 {
		values = append(values, math.Pow10(power))
	}
	// A peak just over a power of ten, as a timeout is, does not get a whole decade.
	return math.Pow10(first), max(min(math.Pow10(last), 2*data.high), math.Pow10(first+1)), values
}

// linearTicks puts ticks at 1, 2 or 5 times a power of ten apart.
func linearTicks(low, high float64, ticks int) (first, last float64, values []float64) {
	if high <= low {
		high = low + max(math.Abs(low), 1)
	}
	rough := (high - low) / float64(ticks)
	step := math.Pow10(int(math.Floor(math.Log10(rough))))
	for _, multiple := range []float64{1, 2, 5, 10} {
		if step*multiple >= rough {
			step *= multiple
			break
		}
	}
	first = math.Floor(low/step+1e-9) * step
	for i := 0; i <= ticks+2; i++ {
		last = first + float64(i)*step
		values = append(values, last)
		if last >= high-step*1e-9 {
			break
		}
	}
	return first, min(last, high+step/3), values
}

// TimeAxis runs from 0 to so many seconds, with ticks on round times.
func TimeAxis(seconds float64) Axis {
	a := Axis{Max: seconds, Exact: true, Ticks: []plot.Tick{{Label: "0"}}}
	unit, name := 1.0, " s"
	if seconds >= 300 {
		unit, name = 60, " min"
	}
	_, _, values := linearTicks(0, seconds/unit, 8)
	for _, v := range values[1:] {
		a.Ticks = append(a.Ticks, plot.Tick{Value: v * unit, Label: strconv.FormatFloat(v, 'g', 6, 64) + name})
	}
	return a
}

func (a Axis) holds(v float64) bool {
	slack := (a.Max - a.Min) * 1e-12
	return v >= a.Min-slack && v <= a.Max+slack && (!a.Log || v > 0)
}

func (a Axis) clamp(v float64) float64 { return min(max(v, a.Min), a.Max) }

// Normalize makes the axis a plot.Normalizer that keeps any value in its panel.
func (a Axis) Normalize(_, _, v float64) float64 {
	if a.Log {
		return plot.LogScale{}.Normalize(a.Min, a.Max, a.clamp(v))
	}
	return plot.LinearScale{}.Normalize(a.Min, a.Max, a.clamp(v))
}
