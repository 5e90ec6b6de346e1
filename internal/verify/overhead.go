package main

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// idCheckOverhead shows that variants differ only in what they declare. id_check is
// one comparison, so if it seems to cost much CPU, then the unprotected variant has a
// faster path or another setting, and every comparison with it misleads.
//
// The variants take turns within one command, on the same requests. The CPU is that
// of the whole process: the generator, the service and the proxy.
func idCheckOverhead(h *harness) ([]row, error) {
	const repeats, tolerance = 7, 0.1
	r, err := h.run(h.scenario("bench/id-check.yaml"), "--repeat", fmt.Sprint(repeats))
	if err != nil {
		return nil, err
	}
	costs := map[string][]float64{}
	for _, run := range r.Runs {
		w := window(run.Intervals)
		costs[run.Variant] = append(costs[run.Variant], w.value(record.HarnessCPU)/w.value(record.RedisHits))
	}
	none, checked := costs["none"], costs["id_check"]
	return []row{
		between("Redis hit ratio", format.Percent, r.all().value(record.RedisHitRatio), 0.999, 1),
		unjudged("CPU a hit, no mitigation: range", spread(none)),
		unjudged("CPU a hit, id_check: range", spread(checked)),
		near("CPU a hit, id_check: median, as with none", microseconds, median(checked), median(none), tolerance),
	}, nil
}

func microseconds(seconds float64) string { return fmt.Sprintf("%.2f µs", seconds*1e6) }

func spread(costs []float64) string {
	return microseconds(slices.Min(costs)) + " to " + microseconds(slices.Max(costs))
}
