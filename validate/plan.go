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

// estimate gives the first phase of the first variant.
func (t *trial) estimate(args ...string) (plan.Phase, error) {
	out, err := t.output(append([]string{"plan", "--json"}, args...)...)
	var p plan.Plan
	if err == nil {
		err = json.Unmarshal(out, &p)
	}
	if err != nil {
		return plan.Phase{}, err
	}
	return p.Variants[0].Phases[0], nil
}

func against(state string, f plan.Figures, w window) (lines []line) {
	if f.LocalHitRatio != nil {
		lines = append(lines, points("local hit ratio, "+state, w.value(record.LocalHitRatio), *f.LocalHitRatio, hitPoints))
	}
	return append(lines,
		points("Redis hit ratio, "+state, w.value(record.RedisHitRatio), *f.RedisHitRatio, hitPoints),
		near("database queries/s, "+state, format.Number, w.value(record.DBDemand), f.DBDemand, demandShare),
		near("Redis memory, "+state, format.Bytes, w.value(record.RedisMemory), f.RedisMemory, memoryShare))
}

func planLongRun(t *trial) ([]line, error) {
	p, err := t.estimate(t.file)
	r, failed := t.run()
	if err := errors.Join(err, failed); err != nil {
		return nil, err
	}
	return against("long run", p.LongRun, r.all()), nil
}

func planRun(t *trial) ([]line, error) {
	p, err := t.estimate(t.file)
	r, failed := t.run()
	if err := errors.Join(err, failed); err != nil {
		return nil, err
	}
	return against("this run", *p.Run, r.all()), nil
}

func planTrace(t *trial) ([]line, error) {
	keys, sample := logNormalKeys(50_000, 68_000), filepath.Join(t.dir, "sample.txt")
	written := errors.Join(
		os.WriteFile(filepath.Join(filepath.Dir(t.file), "keys.txt"), []byte(strings.Join(keys, "")), 0o600),
		os.WriteFile(sample, []byte(strings.Join(keys[:len(keys)/4], "")), 0o600))
	p, err := t.estimate("--trace", sample, "--rate", "8k", "--set", "cache.ttl=2s", "--set", "database.query_time=3ms")
	r, failed := t.run()
	if err := errors.Join(written, err, failed); err != nil {
		return nil, err
	}
	return append(against("long run", p.LongRun, r.of("", "steady")),
		near("queries in the first second from cold", format.Number, r.of("", "cold").value(record.DBDemand), p.ColdStart.FirstSecond, demandShare)), nil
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
