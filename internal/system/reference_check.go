package system

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/plan"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/units"
)

// The largest reference service that a run starts.
const maxProducts, maxInstances units.Count = 10_000_000, 64

// countedBy lists the reference service's counts that only some mitigations keep.
var countedBy = map[record.Metric][]string{
	record.LocalHits:           {"local_cache"},
	record.LocalMisses:         {"local_cache"},
	record.RedisSkipped:        {"breaker"},
	record.NullHits:            {"null_cache"},
	record.ExpiredHits:         {"logical_expiry"},
	record.Dropped:             {"drop_abandoned"},
	record.IDRefusals:          {"id_check"},
	record.BloomRefusals:       {"bloom"},
	record.BloomFalsePositives: {"bloom"},
	record.LockWaits:           {"mutex"},
	record.Refreshes:           {"local_cache", "logical_expiry", "early_refresh"},
	record.FallbackStale:       {"fallback"},
	record.FallbackSnapshot:    {"fallback"},
	record.ChangesMissed:       {"local_cache", "bloom", "null_cache"},
}

// Check holds only abort rules to the mitigations that are on. An expectation may name a
// count that none keeps, since an ablation keeps the expectations as it takes mitigations away.
func (r *reference) Check() error {
	if err := r.checkSize(); err != nil {
		return err
	}
	return checkAbortRules(r.scenario, r.variant, uncounted(r.scenario.Variants))
}

// checkSize refuses a service that is too large for anything but plan.
func (r *reference) checkSize() error {
	const tooMany = "%v is over the limit of %v for a run; cachedrill plan estimates larger sizes"
	v := r.variant
	if v.Data.Products > maxProducts {
		return v.ErrorAt(fmt.Errorf(tooMany, v.Data.Products, maxProducts), "data", "products")
	}
	// More pages would not fit the memory of the server, which takes 5,000 connections.
	const maxPages, maxRealConnections units.Count = 500_000, 4096
	const tooManyWithCPU = "%v is over the limit of %v that goes with database.cpu"
	if v.Database.CPU > 0 && v.Data.Products > maxPages {
		return v.ErrorAt(fmt.Errorf(tooManyWithCPU, v.Data.Products, maxPages), "data", "products")
	}
	if n := units.Count(v.Database.Connections); v.Database.CPU > 0 && n > maxRealConnections {
		return v.ErrorAt(fmt.Errorf(tooManyWithCPU, n, maxRealConnections), "database", "connections")
	}
	if instances := units.Count(v.Service.Instances); instances > maxInstances {
		return v.ErrorAt(fmt.Errorf(tooMany, instances, maxInstances), "service", "instances")
	}
	config, err := configAtStart(r.scenario, v)
	if err != nil {
		return err
	}
	if err := config.CheckSize(); err != nil {
		return v.ErrorAt(err, "data")
	}
	return nil
}

// configAtStart is enough of a variant's configuration to tell what it stores before a run.
func configAtStart(s *scenarios.Scenario, v scenarios.Variant) (target.Config, error) {
	steady, err := plan.SteadyState(s, v)
	return target.Config{Settings: v.Settings, Later: v.Standby, Steady: steady}, err
}

// uncounted gives the counts that no mitigation of any of the variants keeps. It takes
// them together because they share the abort rules.
func uncounted(variants []scenarios.Variant) reasons {
	var used []string
	for _, v := range variants {
		used = slices.Concat(used, v.Mitigations.Names(), v.Standby.Names())
	}
	isUsed := func(name string) bool { return slices.Contains(used, name) }
	unmeasured := reasons{}
	for figure, mitigations := range countedBy {
		if !slices.ContainsFunc(mitigations, isUsed) {
			unmeasured[figure] = "it is counted by " + strings.Join(mitigations, " or ") + ", which no variant has"
		}
	}
	hasPeers := func(v scenarios.Variant) bool { return v.Service.Instances > 1 }
	if !slices.ContainsFunc(variants, hasPeers) {
		unmeasured[record.ChangesMissed] = "it is counted between instances, and service.instances is 1"
	}
	return unmeasured
}

// checkRedisFigures refuses the rules on figures that a Redis turns out not to
// give, as when its user may not run INFO.
func (r *reference) checkRedisFigures(ctx context.Context, read statsReader) error {
	if checkRules(r.scenario, r.variant, describeAll(redisFigures, silentRedis)) == nil {
		return nil // no rule is on any of them, so there is no need to ask
	}
	return checkRules(r.scenario, r.variant, describeAll(absentFromRedis(ctx, read, redisFigures), silentRedis))
}
