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
// It goes by the rate alone and never by a variant's settings, so that variants, and the
// trials of an ablation, are compared under the same collector. A GOGC that is set wins.
func (r *Runner) tuneGC(s *scenarios.Scenario) (restore func()) {
	allowed := r.TuneGC && os.Getenv("GOGC") == ""
	needed := r.Capabilities(s, s.Variants[0]).InProcess && s.PeakRate() > gcBoundRate
	if !allowed || !needed {
		return func() {}
	}
	usual := debug.SetGCPercent(relaxedGCPercent)
	return func() { debug.SetGCPercent(usual) }
}
