package compare

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// ParseTolerance reads METRIC=20%. It may be over 100%.
func ParseTolerance(text string) (record.Metric, float64, error) {
	name, amount, _ := strings.Cut(text, "=")
	metric := record.Metric(strings.ToLower(strings.TrimSpace(name)))
	ratio, err := units.ParseRatio(amount)
	tolerance := float64(ratio)
	if number, ok := strings.CutSuffix(strings.TrimSpace(amount), "%"); ok && err != nil {
		tolerance, err = strconv.ParseFloat(number, 64)
		tolerance /= 100
	}
	if err != nil {
		return "", 0, fmt.Errorf("tolerance %q is not a metric and a percentage, such as p99=20%%", text)
	}
	if _, err := resolve(map[record.Metric]float64{metric: tolerance}); err != nil {
		return "", 0, err
	}
	return metric, tolerance, nil
}

// tolerated is the name that the gauge's tolerance goes by.
func (g gauge) tolerated() record.Metric {
	switch g.metric {
	case record.DBQueries:
		return record.DBDemand
	case record.RedisHitRatio:
		return HitRatio
	}
	return g.metric
}

// resolve checks tolerances and gives each metric its one name.
func resolve(tolerances map[record.Metric]float64) (map[record.Metric]float64, error) {
	var known []record.Metric
	for _, g := range declared(record.DBDemand) {
		known = append(known, g.metric)
	}
	resolved := map[record.Metric]float64{}
	for _, metric := range slices.Sorted(maps.Keys(tolerances)) {
		name, tolerance := gauge{metric: metric}.tolerated(), tolerances[metric]
		switch _, twice := resolved[name]; {
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("tolerance: %q is not compared; these are: %s", metric, slices.Compact(known))
		case !(tolerance >= 0) || math.IsInf(tolerance, 1):
			return nil, fmt.Errorf("tolerance of %s must be 0%% or more", metric)
		case twice:
			return nil, fmt.Errorf("tolerance of %s is given twice, under two names", name)
		}
		resolved[name] = tolerance
	}
	return resolved, nil
}
