package runner

import (
	"os"
	"runtime/debug"

	"github.com/cachedrill/cachedrill/scenarios"
)

const (
	// gcBoundRate is the rate of requests past which collecting the garbage of their Redis
	// commands would be what limits a two-core machine.
	gcBoundRate = 200_000
	// relaxedGCPercent is the GOGC for such a rate.
	relaxedGCPercent = 300
)

// gcPercent trades memory for fewer collections in the reference service while a fast scenario runs. It returns
// the GOGC for that, or 0 to leave it alone. It goes by the rate and never by a variant's settings, so that
// variants, and the trials of an ablation, are compared under the same collector. A GOGC that is set wins.
func gcPercent(s *scenarios.Scenario) int {
	if os.Getenv("GOGC") != "" || s.PeakRate() <= gcBoundRate {
		return 0
	}
	return relaxedGCPercent
}

// tuneGC applies gcPercent to this process, if the service runs in it.
func (r *Runner) tuneGC(s *scenarios.Scenario) (restore func()) {
	percent := gcPercent(s)
	if !r.TuneGC || percent == 0 || !r.Capabilities(s, s.Variants[0]).InProcess {
		return func() {}
	}
	usual := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(usual) }
}
