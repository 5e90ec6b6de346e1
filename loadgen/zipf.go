package loadgen

import "math"

// zipf draws ranks 1..n with probability proportional to rank^-s, for any
// s >= 0, in constant time and memory. It is Hörmann and Derflinger's
// rejection-inversion; rand.Zipf needs s > 1.
type zipf struct {
	n, s      float64
	low, high float64 // the range of area that is drawn from
	squeeze   float64 // a draw this near its rank needs no further test
}

func newZipf(s float64, n int64) *zipf {
	z := &zipf{n: float64(n), s: s}
	if math.Abs(s-1) < 1e-6 {
		z.s = 1 // the general formula loses its precision here
	}
	z.low, z.high = z.area(1.5)-1, z.area(z.n+0.5)
	z.squeeze = 2 - z.inverse(z.area(2.5)-math.Pow(2, -z.s))
	return z
}

// area is the integral of t^-s from 1 to x.
func (z *zipf) area(x float64) float64 {
	if z.s == 1 {
		return math.Log(x)
	}
	return math.Expm1((1-z.s)*math.Log(x)) / (1 - z.s)
}

func (z *zipf) inverse(area float64) float64 {
	if z.s == 1 {
		return math.Exp(area)
	}
	return math.Exp(math.Log(max(0, 1+area*(1-z.s))) / (1 - z.s))
}

func (z *zipf) draw(d dice) int64 {
	for {
		area := z.low + d.share()*(z.high-z.low)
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
