package record

import "time"

// A Bound limits one metric. Below and Above are strict.
type Bound struct {
	Metric  Metric   `json:"metric" yaml:"metric" required:"true" doc:"What to judge: a count (per second), a percentile such as p99, a ratio, a gauge, or lost, recovery or redis_recovery of a fault."`
	Below   *Limit   `json:"below,omitempty" yaml:"below" doc:"The metric must be less than this. A percentage of a stream's count is a share of the requests offered."`
	Above   *Limit   `json:"above,omitempty" yaml:"above" doc:"The metric must be more than this."`
	Traffic []string `json:"traffic,omitempty" yaml:"traffic" doc:"Judge these streams alone."`
}

// An Expectation is a bound and the stretch of the run it applies to.
type Expectation struct {
	Bound  `yaml:",inline"`
	During string        `json:"during,omitempty" yaml:"during" doc:"Judge this phase alone."`
	Each   time.Duration `json:"each_ns,omitempty" yaml:"each" doc:"Judge every window of this length, not the average."`
	Total  bool          `json:"total,omitempty" yaml:"total" doc:"Judge a count's total, not its rate. Totals are not scaled."`
	Fault  string        `json:"fault,omitempty" yaml:"fault" doc:"The name or kind of the fault that lost, recovery or redis_recovery is about."`
}

// A Limit is a threshold in the unit it was written in.
type Limit struct {
	Value float64
	Unit  Unit

	isRate bool // it was written with a period, as in 50/s, so it can mean nothing else
}

// A Unit says what a value measures.
type Unit int

// The units.
const (
	Number  Unit = iota // a count, per second unless it is a total
	Share               // of 1
	Seconds             // a duration
	Bytes
)
