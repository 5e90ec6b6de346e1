package runner

import (
	"context"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/http1"
	"github.com/cachedrill/cachedrill/record"
)

// A stage is what one run acts on: a service, its servers and their proxies.
type stage struct {
	variant   string
	expect    []record.Expectation
	generator *loadgen.Generator
	faults    []chaos.Step // the scenario's, aimed at this run's traffic
	rig       *chaos.Targets
	probes    []probe
	// arm, if set, does what needs t=0 to be known. It takes about lead.
	arm   func(ctx context.Context, t0 time.Time) error
	lead  time.Duration
	drive func(ctx context.Context, t0 time.Time, closed func(record.Interval)) error

	versions, sources map[string]string
	notes             []string
	lateNotes         []func() []string // known only once the run is over
	secrets           *secret.Set
	output            secret.OutputFilter
	unknown           []record.Metric // figures that finalChecks found not to be measured

	// health is polled while the load runs, and the first error stops it. Each
	// check reports something that died unasked, and must be quick.
	health []func() error
	// finalChecks run once, after sampling has stopped. An error makes the run invalid.
	finalChecks []func() error
	cleanups    []func()
}

func (st *stage) onClose(cleanup func()) { st.cleanups = append(st.cleanups, cleanup) }

func (st *stage) close() {
	for _, cleanup := range slices.Backward(st.cleanups) {
		cleanup()
	}
}

// healthPeriod is how often a run looks for something that has died.
const healthPeriod = 50 * time.Millisecond

// awaitDisturbance returns the first error of a health check, or nil once ctx ends.
func (st *stage) awaitDisturbance(ctx context.Context) error {
	for sleep(ctx, healthPeriod) {
		for _, check := range st.health {
			if err := check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// driveHTTP makes the stage send its load over HTTP. A nil judge follows h.Outcomes.
func (st *stage) driveHTTP(h loadgen.HTTP, judge loadgen.Judge) {
	st.drive = func(ctx context.Context, t0 time.Time, closed func(record.Interval)) error {
		return st.generator.Run(ctx, t0, http1.New(h, judge), closed)
	}
}
