package record

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/units"
)

// UnmarshalText reads 1000, 50k/s, 99.5%, 15ms or 100MB.
func (l *Limit) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	if strings.HasSuffix(s, "%") {
		share, err := units.ParseRatio(s)
		*l = Limit{float64(share), Share}
		return err
	}
	if n, err := units.ParseRate(s); err == nil {
		*l = Limit{float64(n), Number}
	} else if d, err := units.ParseDuration(s); err == nil {
		*l = Limit{d.Seconds(), Seconds}
	} else if size, err := units.ParseSize(s); err == nil {
		*l = Limit{float64(size), Bytes}
	} else {
		return fmt.Errorf("%q is not a limit such as 1000, 50k, 99.5%%, 15ms or 100MB", s)
	}
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

func (l Limit) String() string {
	switch l.Unit {
	case Share:
		return units.Ratio(l.Value).String()
	case Seconds:
		return time.Duration(math.Round(l.Value * 1e9)).String()
	case Bytes:
		return units.Size(l.Value).String()
	}
	return strings.TrimSuffix(units.Rate(l.Value).String(), "/s")
}

// Limits returns those of Below and Above that are set.
func (b Bound) Limits() (limits []*Limit) {
	for _, l := range []*Limit{b.Below, b.Above} {
		if l != nil {
			limits = append(limits, l)
		}
	}
	return limits
}

// Check refuses a bound that could not be judged, or never be met.
func (b Bound) Check() error {
	kind := b.Metric.Kind()
	switch {
	case kind == Unknown:
		return units.Unknown("metric", b.Metric, Metrics())
	case len(b.Limits()) == 0:
		return errors.New("give below, above or both")
	case len(b.Traffic) > 0 && (kind == ServerCount || kind == ServerRatio || kind == Gauge || b.Metric == RedisRecovery):
		return fmt.Errorf("%s is measured for the whole service, so it takes no traffic", b.Metric)
	case b.Below != nil && b.Below.Value == 0:
		return errors.New("nothing is below 0; for none at all, write below: 1 with total: true")
	case b.Below != nil && b.Above != nil && b.Below.Unit == b.Above.Unit && b.Below.Value <= b.Above.Value:
		return fmt.Errorf("nothing is both above %v and below %v", b.Above, b.Below)
	}
	for _, l := range b.Limits() {
		unit := b.Metric.Unit()
		share := l.Unit == Share && kind == StreamCount
		fraction := l.Unit == Number && unit == Share && l.Value <= 1
		if l.Unit != unit && !share && !fraction {
			example := [...]string{Number: "a number such as 1000", Share: "a ratio such as 99.5%", Seconds: "a duration such as 15ms", Bytes: "a size such as 100MB"}
			return fmt.Errorf("%s needs %s, not %v", b.Metric, example[unit], l)
		}
	}
	return nil
}

// Check refuses an expectation whose parts do not go together.
func (e Expectation) Check() error {
	if err := e.Bound.Check(); err != nil {
		return err
	}
	kind := e.Metric.Kind()
	switch {
	case kind != OfFault && e.Fault != "":
		return errors.New("fault goes with the metrics lost, recovery and redis_recovery")
	case kind == OfFault && (e.Fault == "" || e.During != "" || e.Each != 0):
		return fmt.Errorf("%s is about one fault: give fault, and neither during nor each", e.Metric)
	case e.Total && kind != StreamCount && kind != ServerCount:
		return fmt.Errorf("%s is not a count, so it has no total", e.Metric)
	}
	return nil
}
