package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/plan"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// How far a measurement may be from its estimate. The model was not fitted to
// these workloads; if it ever is, replace them.
const hitPoints, demandShare, memoryShare = 2, 0.15, 0.2

// ofPlan is a check that both estimates and runs its scenario, and compares the two.
func ofPlan(name string, compare func(plan.Phase, result) []row) check {
	return check{name, func(h *harness) ([]row, error) { return h.estimateAndRun(compare, h.ownScenario()) }}
}

// estimateAndRun compares the first phase of the first variant of a plan with a run of the check's scenario.
func (h *harness) estimateAndRun(compare func(plan.Phase, result) []row, planArgs ...string) ([]row, error) {
	estimate, err := h.plan(planArgs...)
	if err != nil {
		return nil, err
	}
	r, err := h.run(h.ownScenario())
	if err != nil {
		return nil, err
	}
	return compare(estimate.Variants[0].Phases[0], r), nil
}

// plan runs cachedrill plan.
func (h *harness) plan(args ...string) (estimate plan.Plan, err error) {
	out, err := output(h.command(anyCore, h.binary, append([]string{"plan", "--json"}, args...)...))
	if err == nil {
		err = json.Unmarshal(out, &estimate)
	}
	return estimate, err
}

func compareFigures(state string, f plan.Figures, w window) (rows []row) {
	if f.LocalHitRatio != nil {
		measured := w.value(record.LocalHitRatio)
		rows = append(rows, withinPoints("local hit ratio, "+state, measured, *f.LocalHitRatio, hitPoints))
	}
	return append(rows,
		withinPoints("Redis hit ratio, "+state, w.value(record.RedisHitRatio), *f.RedisHitRatio, hitPoints),
		near("database queries/s, "+state, format.Number, w.value(record.DBDemand), f.DBDemand, demandShare),
		near("Redis memory, "+state, format.Bytes, w.value(record.RedisMemory), f.RedisMemory, memoryShare))
}

func planLongRun(p plan.Phase, r result) []row { return compareFigures("long run", p.LongRun, r.all()) }

func planRun(p plan.Phase, r result) []row { return compareFigures("this run", *p.Run, r.all()) }

// planTrace runs a whole trace, of which the estimate sees only the first quarter.
func planTrace(h *harness) ([]row, error) {
	keys, sample := logNormalKeys(50_000, 68_000), filepath.Join(h.dir, "sample.txt")
	err := errors.Join(
		os.WriteFile(h.scenario("validate/keys.txt"), []byte(strings.Join(keys, "")), 0o600),
		os.WriteFile(sample, []byte(strings.Join(keys[:len(keys)/4], "")), 0o600))
	if err != nil {
		return nil, err
	}
	compare := func(p plan.Phase, r result) []row {
		cold := r.window("", "cold").value(record.DBDemand)
		return append(compareFigures("long run", p.LongRun, r.window("", "steady")),
			near("queries in the first second from cold", format.Number, cold, p.ColdStart.FirstSecond, demandShare))
	}
	return h.estimateAndRun(compare,
		"--trace", sample, "--rate", "8k", "--set", "cache.ttl=2s", "--set", "database.query_time=3ms")
}

// logNormalKeys draws the lines of a trace whose popularity is log-normal.
func logNormalKeys(products, requests int) []string {
	random := rand.New(rand.NewPCG(1, 1))
	sums, sum := make([]float64, products), 0.0
	for i := range sums {
		sum += math.Exp(2.2 * random.NormFloat64())
		sums[i] = sum
	}
	keys := make([]string, requests)
	for i := range keys {
		keys[i] = fmt.Sprintln(1 + sort.SearchFloat64s(sums, random.Float64()*sum))
	}
	return keys
}
