package servers

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/docker"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
)

// A DatabaseCPU measures, for one run, the processor time of a database that we started, and
// can hold the server to an allowance. It stands between the faults and the server, as their
// chaos.Process, so that the limit outlasts a restart and a duty cycle does not thaw a freeze.
type DatabaseCPU struct {
	server *machine.Server

	control  sync.Mutex       // held while the throttle or the server is acted on, which may be slow
	throttle machine.Throttle // nil until PrepareLimit
	method   string
	full     float64 // the cores that it may use with no fault; 0 until Limit

	mu      sync.Mutex
	cores   float64       // that it may use now
	since   time.Time     // when allowed was last brought up to date
	allowed time.Duration // the integral of cores over time
	breaks  int           // raised as a restart begins and as it ends
	down    bool
}

// PrepareLimit picks the way to limit the server, and names it. It limits nothing yet.
// most is the highest limit that will be asked for.
func (c *DatabaseCPU) PrepareLimit(s spec.Database, most float64) (method string, err error) {
	_, isLocal := c.server.Machine.(local.Machine)
	switch {
	case !isLocal:
		c.throttle, c.method = docker.NewThrottle(c.server.Machine), record.ThrottleDocker
		return c.method, nil
	case most > float64(runtime.NumCPU()):
		return "", spec.BadChoice("database.cpu is %v, and this machine has only %d cores", most, runtime.NumCPU())
	case s.Throttle != record.ThrottleSignals:
		group, err := local.NewCgroup(most)
		if err == nil {
			c.throttle, c.method = group, record.ThrottleCgroup
			return c.method, nil
		}
		if s.Throttle == record.ThrottleCgroup {
			return "", fmt.Errorf("db_server.throttle: %w", err)
		}
	}
	c.throttle, c.method = &local.DutyCycle{}, record.ThrottleSignals
	return c.method, nil
}

// Limit holds the server to a number of cores until Close. PrepareLimit must come first.
func (c *DatabaseCPU) Limit(ctx context.Context, cores float64) error {
	c.control.Lock()
	defer c.control.Unlock()
	c.full = cores
	return c.set(ctx, cores)
}

// Squeeze implements chaos.CPULimit.
func (c *DatabaseCPU) Squeeze(ctx context.Context, keep float64) error {
	c.control.Lock()
	defer c.control.Unlock()
	return c.set(ctx, keep*c.full)
}

// set does nothing for 0 cores, which is a server with no limit.
func (c *DatabaseCPU) set(ctx context.Context, cores float64) error {
	if cores == 0 {
		return nil
	}
	child := c.server.Child()
	if child == nil {
		return fmt.Errorf("the %s server is not running", c.server.Name)
	}
	if err := c.throttle.Limit(ctx, child, cores); err != nil {
		return fmt.Errorf("holding the database to %v cores: %w", cores, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.accrue()
	c.cores = cores
	return nil
}

// accrue brings allowed up to date. The caller holds mu.
func (c *DatabaseCPU) accrue() {
	now := time.Now()
	c.allowed += time.Duration(c.cores * float64(now.Sub(c.since)))
	c.since = now
}

// Kill implements chaos.Process.
func (c *DatabaseCPU) Kill(ctx context.Context) error {
	c.control.Lock()
	defer c.control.Unlock()
	c.setDown(true)
	return c.server.Kill(ctx)
}

// Start implements chaos.Process. Recovery is not limited, and so not measured either.
func (c *DatabaseCPU) Start(ctx context.Context) error {
	c.control.Lock()
	defer c.control.Unlock()
	if c.full > 0 {
		if err := c.throttle.Lift(ctx); err != nil {
			return fmt.Errorf("lifting the database's CPU limit: %w", err)
		}
	}
	if err := c.server.Start(ctx); err != nil {
		return err
	}
	defer c.setDown(false)
	return c.set(ctx, c.cores)
}

func (c *DatabaseCPU) setDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = down
	c.breaks++
}

// Freeze implements chaos.Process. A duty cycle pauses meanwhile, or its next SIGCONT would end the freeze.
func (c *DatabaseCPU) Freeze(ctx context.Context, frozen bool) error {
	c.control.Lock()
	defer c.control.Unlock()
	if c.method != record.ThrottleSignals {
		return c.server.Freeze(ctx, frozen)
	}
	if err := c.throttle.Lift(ctx); err != nil {
		return err
	}
	if err := c.server.Freeze(ctx, frozen); err != nil || frozen {
		return err
	}
	return c.set(ctx, c.cores)
}

// Stats reads the processor time that the server has used, and that it was allowed.
func (c *DatabaseCPU) Stats(ctx context.Context) meter.Stats {
	child, ok := c.server.Child().(machine.CPUMeter)
	if !ok {
		return meter.Stats{}
	}
	used, err := child.CPUTime(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	// A restart since the first line would pair the old process's time with the new one's breaks.
	current, _ := c.server.Child().(machine.CPUMeter)
	if err != nil || c.down || current != child {
		return meter.Stats{}
	}
	c.accrue()
	return meter.Stats{CPU: used, CPUAllowed: c.allowed, Breaks: map[record.Metric]int{record.DBCores: c.breaks}}
}

// Close lets the server run freely again. No fault may be in force.
func (c *DatabaseCPU) Close() error {
	c.control.Lock()
	defer c.control.Unlock()
	throttle := c.throttle
	if throttle == nil {
		return nil
	}
	c.throttle, c.method, c.full = nil, "", 0
	ctx, cancel := context.WithTimeout(context.Background(), lifecycle.CloseTimeout)
	defer cancel()
	if err := throttle.Close(ctx); err != nil {
		return fmt.Errorf("lifting the database's CPU limit: %w", err)
	}
	return nil
}
