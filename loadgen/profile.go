package loadgen

import (
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/cachedrill/cachedrill/units"
)

// maxRate is far past any machine, and low enough to count what is not sent.
const maxRate units.Rate = 1e9

// A Profile is a rate over time. It ramps in a straight line between points,
// and is level before the first and after the last. Two points at one instant
// make a step.
type Profile []Point

// A Point is the rate at one instant of the run.
type Point struct {
	At   time.Duration `yaml:"at" doc:"An instant of the run."`
	Rate units.Rate    `yaml:"rate" required:"true" scale:"true" max:"1000M" doc:"Requests a second at that instant."`
}

// Steady is the profile of one unchanging rate.
func Steady(rate units.Rate) Profile { return Profile{{Rate: rate}} }

// UnmarshalText reads a steady rate.
func (p *Profile) UnmarshalText(text []byte) error {
	rate, err := units.ParseRate(string(text))
	if err != nil {
		return err
	}
	*p = Steady(rate)
	return p.Check()
}

// Check reports points that are out of order or out of range.
func (p Profile) Check() error {
	for i, point := range p {
		if !(point.Rate >= 0 && point.Rate <= maxRate) {
			return fmt.Errorf("a rate must be between 0 and %v, not %v", maxRate, point.Rate)
		}
		if i > 0 && point.At < p[i-1].At {
			return fmt.Errorf("the rate at %v is listed after the rate at %v; put them in order of time", point.At, p[i-1].At)
		}
	}
	return nil
}

// At is the rate at an instant, per second.
func (p Profile) At(t time.Duration) float64 {
	rate, _, _ := p.line(t)
	return rate
}

// line gives the rate at t, its slope, and how long that slope holds.
func (p Profile) line(t time.Duration) (rate, slope float64, until time.Duration) {
	if len(p) == 0 {
		return 0, 0, math.MaxInt64
	}
	if t < 0 {
		return p.At(0), 0, 0
	}
	next := sort.Search(len(p), func(i int) bool { return p[i].At > t })
	switch next {
	case 0:
		return float64(p[0].Rate), 0, p[0].At
	case len(p):
		return float64(p[next-1].Rate), 0, math.MaxInt64
	}
	a, b := p[next-1], p[next]
	slope = float64(b.Rate-a.Rate) / (b.At - a.At).Seconds()
	return float64(a.Rate) + slope*(t-a.At).Seconds(), slope, b.At
}

// A ramp is a stretch in which the rate is a straight line. It maps time to
// position, which is the mean number of requests since t=0, and back.
type ramp struct {
	from, until time.Duration
	rate, slope float64
	first, last float64 // the positions of from and until
}

func (r *ramp) position(t time.Duration) float64 {
	dt := (t - r.from).Seconds()
	return r.first + dt*(r.rate+r.slope*dt/2)
}

// instant is the inverse of position. The time that n requests take is n over the mean of the rates at its two ends,
// and the rate at the far end is sqrt(rate² + 2·slope·n).
func (r *ramp) instant(position float64) time.Duration {
	n, mean := position-r.first, r.rate
	if n <= 0 {
		return r.from
	}
	if r.slope != 0 {
		mean = (r.rate + math.Sqrt(max(0, r.rate*r.rate+2*r.slope*n))) / 2
	}
	return min(r.from+time.Duration(n/mean*1e9), r.until-1)
}

// ramps are consecutive, and cover a stream's span.
type ramps []ramp

// ramps cuts [from, until) at the profile's points.
func (p Profile) ramps(from, until time.Duration) (all ramps) {
	position := p.At(0) * min(from, 0).Seconds()
	for from < until {
		r := ramp{from: from, first: position}
		r.rate, r.slope, r.until = p.line(from)
		r.until = min(r.until, until)
		r.last = r.position(r.until)
		all = append(all, r)
		from, position = r.until, r.last
	}
	return all
}

// total is the mean number of requests.
func (rs ramps) total() float64 {
	if len(rs) == 0 {
		return 0
	}
	return rs[len(rs)-1].last - rs[0].first
}

// position is that of t, or of the nearer end if t is outside.
func (rs ramps) position(t time.Duration) float64 {
	i := sort.Search(len(rs)-1, func(i int) bool { return rs[i].until > t })
	return rs[i].position(min(max(t, rs[i].from), rs[i].until))
}
