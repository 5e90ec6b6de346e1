package scenarios

import (
	"maps"
	"slices"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

// CheckEnvironment checks what lies outside the document: files, and environment variables.
func (s *Scenario) CheckEnvironment() error {
	for _, v := range s.Variants {
		g, err := loadgen.New(s.Plan(v, 0, record.Shard{}))
		if err != nil {
			return v.ErrorAt(err, "traffic")
		}
		if v.Target == nil {
			continue
		}
		if err := v.Target.CheckStreams(g); err != nil {
			return v.ErrorAt(err, "target")
		}
		if err := v.checkVariables(); err != nil {
			return err
		}
	}
	return nil
}

// checkVariables finds a variable that is not set, in the settings of the target
// that are expanded and are not part of a request.
func (v Variant) checkVariables() error {
	for _, key := range []string{"command", "reset", "stop", "env", "ready", "metrics"} {
		setting := v.tree.At("target", key).Only(func(name string) bool { return key != "metrics" || name != "series" })
		if setting == nil {
			continue
		}
		if _, err := secret.ExpandAll(slices.Sorted(maps.Values(setting.Flatten()))...); err != nil {
			return v.ErrorAt(err, "target", key)
		}
	}
	return nil
}
