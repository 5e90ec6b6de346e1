package random

import "math"

// A Zipf draws ranks 1..n with probability proportional to rank^-s, for any
// s >= 0, in constant time and memory. It is Hörmann and Derflinger's
// rejection-inversion; rand.Zipf needs s > 1.
//
// A draw picks a point uniformly from the area under the curve x^-s, and rounds its x to a rank. The strip around a
// rank has a little more area than rank^-s, so a point in the excess is rejected and drawn again.
type Zipf struct {
	n, s      float64
	low, high float64 // the range of area that is drawn from
	squeeze   float64 // a draw this near its rank needs no further test
}

// NewZipf returns the distribution with exponent s over n ranks.
func NewZipf(s float64, n int64) *Zipf {
	z := &Zipf{n: float64(n), s: s}
	if math.Abs(s-1) < 1e-6 {
		z.s = 1 // the general formula loses its precision here
	}
	z.low, z.high = z.area(1.5)-1, z.area(z.n+0.5)
	z.squeeze = 2 - z.inverse(z.area(2.5)-math.Pow(2, -z.s))
	return z
}

// area is the integral of t^-s from 1 to x.
func (z *Zipf) area(x float64) float64 {
	if z.s == 1 {
		return math.Log(x)
	}
	return math.Expm1((1-z.s)*math.Log(x)) / (1 - z.s)
}

// inverse is the x at which the integral reaches area.
func (z *Zipf) inverse(area float64) float64 {
	if z.s == 1 {
		return math.Exp(area)
	}
	return math.Exp(math.Log(max(0, 1+area*(1-z.s))) / (1 - z.s))
}

// Draw returns a rank.
func (z *Zipf) Draw(rng RNG) int64 {
	for {
		area := z.low + rng.Float64()*(z.high-z.low)
		if area < z.low+1 {
			return 1
		}
		x := z.inverse(area)
		rank := min(max(math.Floor(x+0.5), 1), z.n)
		if rank-x <= z.squeeze || area >= z.area(rank+0.5)-math.Exp(-z.s*math.Log(rank)) {
			return int64(rank)
		}
	}
}

// ZipfWeights is the sum of rank^-exponent over ranks 1 to size. Past the first
// ranks it is taken as the integral from half a rank before to half a rank after.
func ZipfWeights(exponent float64, size int64) (sum float64) {
	const exactRanks = 1000
	for rank := range min(size, exactRanks) {
		sum += math.Pow(float64(rank+1), -exponent)
	}
	if size <= exactRanks {
		return sum
	}
	from, until := exactRanks+0.5, float64(size)+0.5
	if exponent == 1 {
		return sum + math.Log(until/from)
	}
	return sum + (math.Pow(until, 1-exponent)-math.Pow(from, 1-exponent))/(1-exponent)
}
