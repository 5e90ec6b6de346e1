package record

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cachedrill/cachedrill/units"
)

// A Bound limits one metric. Below and Above are strict.
type Bound struct {
	Metric  Metric   `yaml:"metric" json:"metric" required:"true" doc:"What to judge: a count (per second), a percentile such as p99, a ratio, a gauge, or lost, recovery or redis_recovery of a fault."`
	Below   *Limit   `yaml:"below" json:"below,omitempty" doc:"The metric must be less than this. A percentage of a stream's count is a share of the requests offered."`
	Above   *Limit   `yaml:"above" json:"above,omitempty" doc:"The metric must be more than this."`
	Traffic []string `yaml:"traffic" json:"traffic,omitempty" doc:"Judge these streams alone."`
}

// An Expectation is a bound and the part of the run that it applies to.
type Expectation struct {
	Bound  `yaml:",inline"`
	During string        `yaml:"during" json:"during,omitempty" doc:"Judge this phase alone."`
	Each   time.Duration `yaml:"each" json:"each_ns,omitempty" doc:"Judge every window of this length, not the average."`
	Total  bool          `yaml:"total" json:"total,omitempty" doc:"Judge a count's total, not its rate. Totals are not scaled."`
	Fault  string        `yaml:"fault" json:"fault,omitempty" doc:"The name or kind of the fault that lost, recovery or redis_recovery is about."`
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

// Check refuses a bound that could not be judged, could never be true or never
// be false, or has two readings. Stored records are not held to it.
func (b Bound) Check() error {
	kind := b.Metric.Kind()
	ofWholeService := b.Metric.IsFromCounters() || kind == Gauge || b.Metric == RedisRecovery
	switch {
	case kind == Unknown:
		return units.Unknown("metric", b.Metric, allMetrics())
	case len(b.Limits()) == 0:
		return errors.New("give below, above or both")
	case len(b.Traffic) > 0 && ofWholeService:
		return fmt.Errorf("%s is measured for the whole service, so it takes no traffic", b.Metric)
	}
	for _, l := range b.Limits() {
		if err := l.checkUnit(b.Metric); err != nil {
			return err
		}
	}
	return b.checkRange()
}

// checkUnit refuses a limit that does not measure the metric, or might in two ways.
func (l Limit) checkUnit(m Metric) error {
	unit := m.Unit()
	bare := l.Unit == Number && !l.isRate
	share := l.Unit == Share && m.Kind() == StreamCount
	fraction := bare && unit == Share && l.Value <= 1
	switch {
	case l.isRate && !m.IsCount():
		return fmt.Errorf("%s is not judged per second, so its limit cannot be a rate", m)
	case l.Unit != unit && !share && !fraction:
		example := [...]string{
			Number: "a number such as 1000", Share: "a ratio such as 99.5%",
			Seconds: "a duration such as 15ms", Bytes: "a size such as 100MB",
		}
		return fmt.Errorf("%s needs %s, not %v", m, example[unit], l)
	case fraction && l.Value == 1:
		return fmt.Errorf("1 could mean 1%% or 100%%; write %s as a percentage", m)
	case bare && m.Kind() == StreamCount && l.Value > 0 && l.Value < 1:
		return fmt.Errorf("%v could mean a share or a rate; write %v or %v/s", l, units.Ratio(l.Value), l)
	case share && m == Offered:
		return errors.New("offered is always 100% of the requests; give a rate or a total")
	}
	return nil
}

// checkRange refuses limits that no value, or every value, lies within.
func (b Bound) checkRange() error {
	below, above, unit := b.Below, b.Above, b.Metric.Unit()
	sameUnit := below != nil && above != nil && (below.Unit == above.Unit || unit == Share)
	neverZero := b.Metric.IsLatency() || b.Metric.Kind() == ServerLatency || unit == Bytes
	switch {
	case below != nil && below.Value == 0:
		return errors.New("nothing is below 0; for none at all, write below: 1 with total: true")
	case above != nil && above.Unit == Share && above.Value >= 1:
		return errors.New("nothing is above 100%, since limits are strict; write one such as 99.99%")
	case sameUnit && below.Value <= above.Value:
		return fmt.Errorf("nothing is both above %v and below %v", above, below)
	case below == nil && above.Value == 0 && neverZero:
		return fmt.Errorf("%s is always above 0, so this limit says nothing", b.Metric)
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
	case e.Total && !e.Metric.IsCount():
		return fmt.Errorf("%s is not a count, so it has no total", e.Metric)
	case e.Total:
		return e.checkTotal()
	}
	return nil
}

func (e Expectation) checkTotal() error {
	for _, l := range e.Limits() {
		if l.Unit == Share {
			return fmt.Errorf("%v is a share, not a total; remove total, or give a number of requests", l)
		}
		if l.isRate {
			return fmt.Errorf("%v/s is a rate, not a total; remove total, or give a plain number", l)
		}
	}
	if e.Below != nil && e.Above != nil && math.Floor(e.Above.Value)+1 >= e.Below.Value {
		return fmt.Errorf("no whole number is both above %v and below %v", e.Above, e.Below)
	}
	return nil
}
