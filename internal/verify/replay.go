package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/plan"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// replayChecks run the incident at full scale, each on a seed of its own: ten on the direct link and three over HTTP.
func replayChecks() (checks []check) {
	for i, link := range slices.Concat(slices.Repeat([]string{"direct"}, 10), slices.Repeat([]string{"http"}, 3)) {
		name := fmt.Sprintf("%s-%d", link, i+1)
		checks = append(checks, check{name, func(h *harness) ([]row, error) { return replay(h, link, h.seed+i) }})
	}
	return checks
}

// replay adds to the scenario's own expectations what it cannot say: its wall time, its agreement
// with plan, and latencies that are too tight to expect of every machine.
func replay(h *harness, link string, seed int) ([]row, error) {
	estimate, err := h.plan("incident", "--variant", "after")
	if err != nil {
		return nil, err
	}
	phases := estimate.Variants[0].Phases
	planned := phases[slices.IndexFunc(phases, func(p plan.Phase) bool { return p.Name == "peak" })]

	began := time.Now()
	r, err := h.record(anyCore, h.newResultDir(), "run", "incident", "--redis", "local", "--db", "local",
		"--scale", "1", "--link", link, "--seed", fmt.Sprint(seed))
	if err != nil {
		return nil, err
	}
	took := time.Since(began)

	before, after := r.window("before", "peak"), r.window("after", "peak")
	wanted := after.value(record.DBWanted)
	rows := []row{
		{"verdict", string(verdict.Pass), string(r.verdict()), r.verdict() == verdict.Pass},
		between("seconds", format.Number, took.Seconds(), 0, 120),
		between("before: Redis hits", format.Percent, before.value(record.RedisHitRatio), 0.58, 0.62),
		between("before: database demand", format.Number, before.value(record.DBDemand), 110e3, 130e3),
		unjudged("before: p50, ms", format.Number(1e3*before.value("p50"))),
		between("after: Redis hits", format.Percent, after.value(record.RedisHitRatio), 0.995, 1),
		between("after: local hits", format.Percent, after.value(record.LocalHitRatio), 0.8, 1),
		near("after: database demand, as planned", format.Number, wanted, planned.Run.DBDemand, demandShare),
		// The long run leaves out the batch, which begins to fall due in this phase.
		unjudged("after: database demand, over the long run's", format.Percent(wanted/planned.LongRun.DBDemand)),
	}
	if link == "direct" {
		rows = append(rows,
			between("before: the harness's cores", format.Number, before.value(record.HarnessCPU), 0, 1.2),
			between("after: p50, ms", format.Number, 1e3*after.value("p50"), 0, 1),
			between("after: p99, ms", format.Number, 1e3*after.value("p99"), 0, 7.5))
	}
	return rows, r.exitErr
}
