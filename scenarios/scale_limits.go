package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

// A growth says how a limit's figure changes with the scale.
type growth int

const (
	constant growth = iota
	proportional
	// unknownGrowth has a fixed part and a part that follows the load. Left as it is, a
	// ceiling on it passes too easily at a small scale; multiplied, it fails a sound service.
	unknownGrowth
)

// scaleLimits multiplies the limits that grow with the traffic. It must come before the settings are scaled.
// It returns the indexes of the expectations that have no counterpart at another scale.
func (c *config) scaleLimits(factor float64) (unscalable []int) {
	for i, e := range c.Expect {
		known := c.scaleBound(e.Bound, e.Total, factor)
		if !known && factor != 1 {
			unscalable = append(unscalable, i)
		}
	}
	// An abort rule on memory or CPU guards the machine, which is the same at any scale.
	for _, a := range c.Abort {
		c.scaleBound(a.Bound, false, factor)
	}
	return unscalable
}

// scaleBound multiplies a bound's proportional limits in place, and reports
// whether the growth of all its limits is known.
func (c *config) scaleBound(b record.Bound, total bool, factor float64) (known bool) {
	known = true
	for _, limit := range b.Limits() {
		change := c.growthOf(b, limit, total)
		if change == proportional {
			limit.Value *= factor
		}
		known = known && change != unknownGrowth
	}
	return known
}

// growthOf classifies one limit of a bound.
func (c *config) growthOf(b record.Bound, limit *record.Limit, total bool) growth {
	m := b.Metric
	isCount := m.Kind() == record.StreamCount || m.Kind() == record.ServerCount
	meansNoneOrAny := limit.Value < 1 || limit == b.Below && limit.Value == 1
	switch {
	case m == record.QueueLength:
		return proportional
	case slices.Contains(record.Gauges, m):
		return unknownGrowth // an idle process takes memory and CPU too
	case limit.Unit != record.Number || !isCount && m != record.LostRequests:
		return constant
	case total && meansNoneOrAny:
		return constant
	case total && m.Kind() == record.ServerCount:
		return c.growthOfServerTotal(m)
	}
	return proportional
}

// growthOfServerTotal classifies a total of a server's count. Such a total follows the load, unless
// the service makes one query for all who ask for a key: that is the same for one key at any scale.
func (c *config) growthOfServerTotal(m record.Metric) growth {
	rebuilds := []record.Metric{record.DBDemand, record.DBWanted, record.DBQueries, record.DBDistinct, record.Refreshes}
	coalescing := []string{"singleflight", "mutex", "logical_expiry", "early_refresh"}
	enabled := slices.Concat(c.Mitigations.Names(), c.Standby.Names())
	coalesces := slices.ContainsFunc(enabled, func(name string) bool { return slices.Contains(coalescing, name) })
	switch {
	case !c.IsReference():
		return unknownGrowth
	case !coalesces:
		return proportional
	case slices.Contains(rebuilds, m) && c.missesOnlySingleKeys():
		return constant
	}
	return unknownGrowth
}

// missesOnlySingleKeys reports whether all that can be missing from the cache is keys that no scale multiplies.
func (c *config) missesOnlySingleKeys() bool {
	for _, step := range c.Faults {
		if step.Expire == nil || step.Expire.Top > 1 {
			return false
		}
	}
	mayMiss := func(s loadgen.Stream) bool {
		return s.Writes > 0 || s.Keys.Absent != nil || s.Keys.Trace != nil || s.Keys.File != "" ||
			s.Keys.Offset+max(s.Keys.Uniform, s.Keys.Top) > c.Data.Products
	}
	allCached := c.Cache.Preload.All && c.Redis.MaxMemory == 0
	return allCached && c.maxExpiringKeys() <= 1 && !slices.ContainsFunc(c.Traffic, mayMiss)
}

// CheckScale refuses the expectations that a run at the scenario's scale cannot judge.
// Resolve does not, since estimating or serving a scenario judges nothing.
func (s *Scenario) CheckScale() error {
	var refusals []error
	for _, v := range s.Variants {
		for _, i := range v.unscalable {
			err := fmt.Errorf("this limit on %s cannot be judged at scale %v, "+
				"since only a part of that figure follows the load; use --scale 1, or leave the limit out",
				v.Expect[i].Metric, s.Options.Scale)
			refusals = append(refusals, v.ErrorAt(err, "expect", strconv.Itoa(i)))
		}
		if len(refusals) > 0 {
			break // the other variants would repeat the top-level expectations
		}
	}
	return errors.Join(refusals...)
}
