package chaos

import (
	"context"
	"fmt"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/units"
)

// Miss makes the lookups of some keys find nothing, however often they are filled. It writes nothing to Redis.
type Miss struct {
	Share   units.Ratio `yaml:"share" default:"100%" min:"0.1%" doc:"The share of keys that miss, chosen by their hash and the seed."`
	Pattern string      `yaml:"pattern" doc:"Only keys that match this miss, such as product:*. It may hold * and ?."`
}

// Check has nothing to reject.
func (Miss) Check() error { return nil }

func (m Miss) describe(subject string) traits {
	return traits{label: fmt.Sprintf("%s misses %v of keys", subject, m.Share), needs: needsProxy}
}

func (m Miss) apply(_ context.Context, fc faultContext) (undoFunc, error) {
	miss := &resp.Miss{Share: float64(m.Share), Pattern: m.Pattern, Seed: fc.seed, Altered: usage.NewTracker()}
	return commandFault{
		add:     func(f *resp.Faults) func() { return f.AddMiss(miss) },
		altered: miss.Altered,
		ifNone:  "no lookup of a cached value fell within its share and pattern",
	}.apply(fc)
}
