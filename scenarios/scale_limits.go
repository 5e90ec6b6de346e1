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
func (w *whole) scaleLimits(factor float64) (unscalable []int) {
	for i, e := range w.Expect {
		known := true
		for _, limit := range e.Limits() {
			switch w.growthOf(e.Bound, limit, e.Total) {
			case proportional:
				limit.Value *= factor
			case unknownGrowth:
				known = false
			case constant:
			}
		}
		if !known && factor != 1 {
			unscalable = append(unscalable, i)
		}
	}
	// An abort rule on memory or CPU guards the machine, which is the same at any scale.
	for _, a := range w.Abort {
		for _, limit := range a.Limits() {
			if w.growthOf(a.Bound, limit, false) == proportional {
				limit.Value *= factor
			}
		}
	}
	return unscalable
}

// growthOf classes one limit of a bound.
func (w *whole) growthOf(b record.Bound, limit *record.Limit, total bool) growth {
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
		return w.growthOfServerTotal(m)
	}
	return proportional
}

// growthOfServerTotal classes a total of a server's count. Such a total follows the load, unless
// the service makes one query for all who ask for a key: that is the same for one key at any scale.
func (w *whole) growthOfServerTotal(m record.Metric) growth {
	rebuilds := []record.Metric{record.DBDemand, record.DBWanted, record.DBQueries, record.DBDistinct, record.Refreshes}
	merging := []string{"singleflight", "mutex", "logical_expiry", "early_refresh"}
	merges := slices.ContainsFunc(slices.Concat(w.Mitigations.Names(), w.Standby.Names()), func(name string) bool {
		return slices.Contains(merging, name)
	})
	switch {
	case w.Target != nil && !w.Target.Reference:
		return unknownGrowth
	case !merges:
		return proportional
	case slices.Contains(rebuilds, m) && w.missesOnlySingleKeys():
		return constant
	}
	return unknownGrowth
}

// missesOnlySingleKeys reports whether all that can be missing from the cache is keys that no scale multiplies.
func (w *whole) missesOnlySingleKeys() bool {
	for _, step := range w.Faults {
		if step.Expire == nil || step.Expire.Top > 1 {
			return false
		}
	}
	mayMiss := func(s loadgen.Stream) bool {
		return s.Writes > 0 || s.Keys.Absent != nil || s.Keys.Trace != nil || s.Keys.File != "" ||
			max(s.Keys.Uniform, s.Keys.Top) > w.Data.Products
	}
	allCached := w.Cache.Preload.All && w.Redis.MaxMemory == 0
	return allCached && w.keysThatFallDue() <= 1 && !slices.ContainsFunc(w.Traffic, mayMiss)
}

// CheckScale refuses the expectations that a run at the scenario's scale cannot judge.
// Resolve does not, since estimating or serving a scenario judges nothing.
func (s *Scenario) CheckScale() error {
	var refusals []error
	for _, v := range s.Variants {
		for _, i := range v.unscalable {
			err := fmt.Errorf("this limit on %s cannot be judged at scale %v, since only a part of that figure follows the load; "+
				"use --scale 1, or leave the limit out", v.Expect[i].Metric, s.Options.Scale)
			refusals = append(refusals, v.ErrorAt(err, "expect", strconv.Itoa(i)))
		}
		if len(refusals) > 0 {
			break // the other variants would repeat the top-level expectations
		}
	}
	return errors.Join(refusals...)
}
