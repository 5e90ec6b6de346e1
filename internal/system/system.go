package system

import (
	"context"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

// A System is what one run of one variant acts on. Capabilities and Check start nothing,
// and may be called at any time. The other methods are called once each, in this order.
type System interface {
	// Capabilities says what the system can do and measure.
	Capabilities() Capabilities
	// Check finds a mistake in the settings that would keep this system from running.
	Check() error

	// Start returns when the service is ready for load. Call Close even if it fails.
	Start(ctx context.Context, run Run) (Info, error)
	// Driver gives what carries the generator's requests to the service.
	Driver() loadgen.Driver
	// Arm does the setup that needs t=0 to be known. It takes about Info.ArmTime.
	Arm(ctx context.Context, t0 time.Time) error

	// Probes gives the sources of the service's and the servers' figures.
	Probes() []probe.Probe
	// Targets gives what faults act on. Only the first shard has any.
	Targets() *chaos.Targets
	// Watch runs beside the load. It returns nil when ctx ends, or an error as soon as
	// the service or a server dies unasked.
	Watch(ctx context.Context, t0 time.Time) error

	// Finish makes the last checks, once the load, the faults and the probes have stopped.
	Finish(ctx context.Context) Remarks
	// Close stops all that Start started.
	Close()
}

// Capabilities says what a System can do and measure.
type Capabilities struct {
	// Faults says which faults can be played on it.
	Faults chaos.Abilities
	// Unmeasured says, for each metric that has no source, why not and what to do about it.
	Unmeasured map[record.Metric]string

	// Configurable says that each run builds the service and its servers from the scenario,
	// so that settings such as mitigations and cache take effect.
	Configurable bool
	// ModelledDatabase says that a query takes the time that database.query_time gives it.
	ModelledDatabase bool
	// InProcess says that the service shares the generator's process.
	InProcess bool
	// FreshStart says that each run starts or resets the service, so that no run warms the next.
	FreshStart bool
	// Shardable says that generators on several machines can share the service.
	Shardable bool
	// ConnectionCap is target.connections, or 0 if the scenario has no such setting.
	ConnectionCap int
}

// A Run is what a System needs to know of the run that it is started for.
type Run struct {
	Plan      loadgen.Plan
	Generator *loadgen.Generator // of Plan; not yet running
	First     bool               // no other run of the scenario has been completed
	Secrets   *secret.Set
	Output    secret.OutputFilter // for what programs print
	GCPercent int                 // the GOGC of the reference service, if it has a process of its own; 0 leaves it alone
	// OnProxies, if set, is called once the proxies of a user's service are up, before the service starts.
	OnProxies func(*chaos.Targets)
}

// Info describes a System that has started.
type Info struct {
	// Environment holds the service, the link, the servers, their versions and the
	// sources of figures. The runner adds the machine.
	Environment record.Environment
	Notes       []string // what a reader must know about every run on this System
	ArmTime     time.Duration
	ServicePID  int // of the reference service, if it has a process of its own
}

// Remarks are what a System has to say of a finished run. They may hold secrets.
type Remarks struct {
	Problems []error // each makes the run invalid
	Notes    []string
	Unknown  []record.Metric // figures that were recorded, but proved to mean nothing
	// Sources corrects Info.Environment.Sources, for figures that another source had to give.
	Sources map[string]string
	Wire    record.Wire
}

// An InputError is a user's mistake that was found before any load.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

// AsInputError marks err, unless it is nil, as an InputError.
func AsInputError(err error) error {
	if err == nil {
		return nil
	}
	return InputError{err}
}
