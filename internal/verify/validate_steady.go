package main

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/plan"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// steadyStart holds a run that starts in a steady state to the long run's estimate, in each of its seconds.
// The run's intervals are seconds, and it is far shorter than the TTL, so it could not get there by itself.
func steadyStart(p plan.Phase, r result) []row {
	rows := planLongRun(p, r)
	for second, interval := range slices.Collect(slices.Chunk(r.all(), 1)) {
		what := fmt.Sprintf("database queries in second %d", second+1)
		rows = append(rows, near(what, format.Number, interval.value(record.DBDemand), p.LongRun.DBDemand, demandShare))
	}
	return rows
}
