package verdict

import (
	"fmt"
	"math"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// isAbout reports whether an expectation names a fault, or its kind.
func isAbout(e record.Expectation, f record.Fault) bool {
	return f.Name == e.Fault || f.Kind == e.Fault
}

// judgeFaults holds every fault of the name or kind to the expectation, and
// keeps the worst.
func (c *Check) judgeFaults(impacts []Impact) {
	e := c.Expectation
	c.Found = "no data: no such fault ran"
	var checks []Check
	for _, impact := range impacts {
		if isAbout(e, impact.Fault) {
			checks = append(checks, judgeFault(*c, impact))
		}
	}
	for i, next := range checks {
		worseValue := (next.Value > c.Value) == (e.Below != nil)
		if i == 0 || next.Status.worseThan(c.Status) || next.Status == c.Status && worseValue {
			*c = next
		}
	}
	if len(checks) > 0 && (c.Status != Met || len(checks) > 1) {
		c.Found += " (fault at " + format.Span(c.From, c.Until) + ")"
	}
}

// judgeFault knows only that the true value lies between least and most, and
// passes it only if all of that range does.
func judgeFault(c Check, impact Impact) Check {
	e, r := c.Expectation, impact.Service
	if e.Metric == record.RedisRecovery {
		r = impact.Redis
	}
	c.From, c.Until, c.Found = impact.Fault.At, impact.Fault.Until, r.String()
	least, most, final := r.Least.Seconds(), r.Most.Seconds(), r.State == Recovered
	if e.Metric == record.LostRequests {
		least, most, final, c.Found = float64(impact.Lost), float64(impact.Lost), impact.Final, impact.LostText()
		r.State = impact.availability // slow answers lose nothing
	}
	c.Value, c.Measured, c.FaultState = most, final, r.State
	if !final {
		most = math.Inf(1)
	}
	if final && e.Below == nil {
		c.Value = least
	}
	below, above := e.Below, e.Above
	surelyTooHigh := below != nil && (least >= below.Value || r.State == NotRecovered)
	surelyTooLow := above != nil && most <= above.Value
	switch {
	case r.State == NotMeasured:
		c.Status, c.Found = NoData, format.NoData
	case (below == nil || most < below.Value) && (above == nil || least > above.Value):
		c.Status = Met
	case surelyTooHigh, surelyTooLow:
		c.Status = Missed
	case final:
		c.Status = Missed
		c.Found = fmt.Sprintf("between %s and %s; a shorter interval would tell more",
			format.Seconds(least), format.Seconds(most))
	case r.State == TooSoon && e.Metric != record.LostRequests:
		c.Status, c.Found = NoData, "no data: the run ended too soon to tell"
	case r.State == NoNormal:
		c.Status = NoData
		c.Found = "no data: answers were slow, and nothing shows what is normal; start the fault later"
	default:
		c.Status, c.Found = NoData, "no data: "+c.Found+", and then the run ended"
	}
	return c
}

// LostText is Lost for people, marked if the harm outlasted the run.
func (i Impact) LostText() string {
	switch {
	case i.Service.State == NotMeasured:
		return format.NoData
	case !i.Final:
		return "at least " + format.Count(i.Lost)
	}
	return format.Count(i.Lost)
}
