package scenarios

import (
	"maps"
	"slices"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/drivers"
	"github.com/cachedrill/cachedrill/record"
)

// CheckEnvironment checks what lies outside the document: files, and environment variables.
func (s *Scenario) CheckEnvironment() error {
	for _, v := range s.Variants {
		if err := v.Retries.CheckWithin(s.Timeout); err != nil {
			return v.ErrorAt(err, "retries")
		}
		const firstRepeat = 0
		generator, err := loadgen.New(s.Plan(v, firstRepeat, record.Shard{})) // opens the key files and traces
		if err != nil {
			return v.ErrorAt(err, "traffic")
		}
		if v.Target == nil {
			continue
		}
		if err := drivers.Check(generator, v.Target.HTTP); err != nil {
			return v.ErrorAt(err, "target")
		}
		if err := v.checkVariables(); err != nil {
			return err
		}
	}
	return nil
}

// checkVariables refuses a ${NAME} that is not set. It covers the target's settings
// other than its requests, and leaves out metrics.series, which is never expanded.
func (v Variant) checkVariables() error {
	for _, key := range []string{"command", "reset", "stop", "env", "ready", "metrics"} {
		setting := v.tree.At("target", key)
		if key == "metrics" {
			setting = setting.Only(func(name string) bool { return name != "series" })
		}
		if setting == nil {
			continue
		}
		if _, err := secret.ExpandAll(slices.Sorted(maps.Values(setting.Flatten()))...); err != nil {
			return v.ErrorAt(err, "target", key)
		}
	}
	return nil
}
