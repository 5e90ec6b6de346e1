package scenarios

import (
	"errors"
	"maps"
	"slices"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

// Ready checks what lies outside the document: files, and environment variables.
func (s *Scenario) Ready() error {
	for _, v := range s.Variants {
		g, err := loadgen.New(s.Plan(v, 0, record.Shard{}))
		if err != nil {
			return v.Blame(err, "traffic")
		}
		if t := v.Target; t != nil {
			_, unset := secret.ExpandAll(slices.Concat(t.Command, t.Reset, slices.Collect(maps.Values(t.Env)),
				[]string{t.Ready, t.Metrics.Redis, t.Metrics.Database, t.Metrics.Prometheus})...)
			if err := errors.Join(g.CheckHTTP(t.HTTP), unset); err != nil {
				return v.Blame(err, "target")
			}
		}
	}
	return nil
}
