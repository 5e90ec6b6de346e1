package compare

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// DefaultStall is the default of Limits.Stall.
const DefaultStall = 10 * time.Millisecond

// Limits say how much worse the new side may be.
type Limits struct {
	// Tolerances replace the defaults of the metrics they name: 0.2 is 20%.
	Tolerances map[record.Metric]float64
	// Floors replace the defaults of p50, p99 and mean. A smaller difference is not a regression.
	Floors map[record.Metric]time.Duration
	// Stall is how much a stall of the machine may add to one run's p99 without
	// blocking a pass. Steadier latency figures get a fraction of it. Nil is DefaultStall.
	Stall *time.Duration
}

// splitAssignment reads METRIC=AMOUNT.
func splitAssignment(text string) (record.Metric, string) {
	name, amount, _ := strings.Cut(text, "=")
	return record.Metric(strings.ToLower(strings.TrimSpace(name))), amount
}

// ParseFloor reads METRIC=1ms.
func ParseFloor(text string) (record.Metric, time.Duration, error) {
	metric, amount := splitAssignment(text)
	floor, err := time.ParseDuration(strings.TrimSpace(amount))
	if err != nil {
		return "", 0, fmt.Errorf("floor %q is not a metric and a duration, such as p99=1ms", text)
	}
	_, err = Limits{Floors: map[record.Metric]time.Duration{metric: floor}}.resolve()
	return metric, floor, err
}

// ParseTolerance reads METRIC=20%. It may be over 100%.
func ParseTolerance(text string) (record.Metric, float64, error) {
	metric, amount := splitAssignment(text)
	ratio, err := units.ParseRatio(amount)
	tolerance := float64(ratio)
	if number, ok := strings.CutSuffix(strings.TrimSpace(amount), "%"); ok && err != nil {
		tolerance, err = strconv.ParseFloat(number, 64)
		tolerance /= 100
	}
	if err != nil {
		return "", 0, fmt.Errorf("tolerance %q is not a metric and a percentage, such as p99=20%%", text)
	}
	_, err = resolveTolerances(map[record.Metric]float64{metric: tolerance})
	return metric, tolerance, err
}

// resolve checks the limits and fills in their defaults.
func (l Limits) resolve() (Limits, error) {
	for _, metric := range slices.Sorted(maps.Keys(l.Floors)) {
		if metric != "p50" && metric != "p99" && metric != record.Mean {
			return l, fmt.Errorf("floor: only p50, p99 and mean take one, not %q", metric)
		}
		if l.Floors[metric] < 0 {
			return l, fmt.Errorf("floor of %s must be 0s or more", metric)
		}
	}
	if l.Stall == nil {
		l.Stall = new(DefaultStall)
	}
	if *l.Stall < 0 {
		return l, fmt.Errorf("stall must be 0s or more, not %v", *l.Stall)
	}
	var err error
	l.Tolerances, err = resolveTolerances(l.Tolerances)
	return l, err
}

// apply lays the limits over a figure's defaults.
func (l Limits) apply(spec metricSpec) metricSpec {
	names := []record.Metric{spec.metric}
	if spec.metric == record.Mean {
		// The mean stands for the tail beyond p99, so it has p99's limits unless it is given its own.
		names = []record.Metric{"p99", record.Mean}
	}
	for _, name := range names {
		if tolerance, set := l.Tolerances[toleranceName(name)]; set {
			spec.tolerance = tolerance
		}
		if floor, set := l.Floors[name]; set {
			spec.floor = floor.Seconds()
		}
	}
	return spec
}

// toleranceName is the name that a metric's tolerance goes by.
func toleranceName(metric record.Metric) record.Metric {
	switch metric {
	case record.DBQueries:
		return record.DBDemand
	case record.RedisHitRatio:
		return hitRatio
	}
	return metric
}

// resolveTolerances checks tolerances and gives each metric its one name.
func resolveTolerances(tolerances map[record.Metric]float64) (map[record.Metric]float64, error) {
	var known []record.Metric
	for _, spec := range serviceSpecs(record.DBDemand) {
		known = append(known, spec.metric)
	}
	known = append(slices.Compact(known), record.NotFound, record.TimedOut, record.OK, httpStatus, record.DBCPU)
	resolved := map[record.Metric]float64{}
	for _, metric := range slices.Sorted(maps.Keys(tolerances)) {
		name, tolerance := toleranceName(metric), tolerances[metric]
		switch _, twice := resolved[name]; {
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("tolerance: %q is not compared; these are: %s", metric, known)
		case !(tolerance >= 0) || math.IsInf(tolerance, 1):
			return nil, fmt.Errorf("tolerance of %s must be 0%% or more", metric)
		case twice:
			return nil, fmt.Errorf("tolerance of %s is given twice, under two names", name)
		}
		resolved[name] = tolerance
	}
	return resolved, nil
}
