package runner

import (
	"os"
	"runtime/debug"

	"github.com/cachedrill/cachedrill/scenarios"
)

const (
	// gcBoundRate is the rate of requests past which collecting the garbage of their Redis
	// commands would be what limits a two-core machine.
	gcBoundRate = 350_000
	// relaxedGCPercent is the GOGC for such a rate.
	relaxedGCPercent = 300
)

// tuneGC trades memory for fewer collections while a fast scenario runs in this process.
func (r *Runner) tuneGC(s *scenarios.Scenario, v scenarios.Variant) (restore func()) {
	allowed := r.TuneGC && os.Getenv("GOGC") == ""
	needed := r.Capabilities(s, v).InProcess && v.Mitigations.LocalCache == nil && s.PeakRate() > gcBoundRate
	if !allowed || !needed {
		return func() {}
	}
	usual := debug.SetGCPercent(relaxedGCPercent)
	return func() { debug.SetGCPercent(usual) }
}
