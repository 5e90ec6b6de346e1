package system

import (
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// The database's processor time is measured whenever we started a real server. With database.cpu it is
// also limited, from when the service is ready until the run is closed, so that loading runs at full speed.

var (
	allowanceFigures = []record.Metric{record.DBCPU, record.DBCPULimit}
	dbCPUFigures     = []record.Metric{record.DBCPU, record.DBCPULimit, record.DBCores}
)

// dockerUpdateTime is a generous estimate of how long the engine takes to set a limit.
const dockerUpdateTime = 500 * time.Millisecond

const onlyOurDatabase = "it is measured only for the reference service, with --db local or --db docker"

// SignalsHidePoolCost is for results that compare numbers of connections under record.ThrottleSignals.
const SignalsHidePoolCost = "The database's CPU is limited by signals, under which it works in bursts and extra " +
	"connections cost less. To see what they cost a full server, use --db docker, or a cgroup (which needs root)."

// comparesPools reports whether variants on a real database differ in their number of connections.
func comparesPools(s *scenarios.Scenario) bool {
	sizes := map[int]bool{}
	for _, v := range s.Variants {
		if v.Database.CPU > 0 {
			sizes[v.Database.Connections] = true
		}
	}
	return len(sizes) > 1
}

// mostDatabaseCPU is the highest database.cpu of any variant, or 0 if none has one.
func mostDatabaseCPU(s *scenarios.Scenario) (cores float64) {
	for _, v := range s.Variants {
		cores = max(cores, v.Database.CPU)
	}
	return cores
}

// checkDatabaseCPU refuses database.cpu on a database that cannot, or must not, be limited.
func (p *Provider) checkDatabaseCPU(s *scenarios.Scenario) error {
	switch {
	case mostDatabaseCPU(s) == 0:
		return nil
	case p.dbMode == spec.Embedded:
		return spec.BadChoice("database.cpu needs a real database, since the embedded one has no process to limit; " +
			"install one with `make servers`, or use Docker")
	case p.dbMode == spec.URL:
		return spec.BadChoice("database.cpu limits only a database that cachedrill starts, never your own; " +
			"use --db local or --db docker")
	}
	return nil
}

// withDatabaseCPU adds what the database's allowance makes possible, and what is unknown without one.
func (r *reference) withDatabaseCPU(can Capabilities) Capabilities {
	var lacking []record.Metric
	reason := onlyOurDatabase
	switch mode := r.provider.dbMode; {
	case mode == spec.Embedded || mode == spec.URL:
		lacking = dbCPUFigures
	case r.variant.Database.CPU == 0:
		lacking = allowanceFigures
		reason = "the database has no allowance; give it one with database.cpu, or judge db_cores"
	default:
		can.Faults.Database.CPULimited, can.ModelledDatabase = true, false
	}
	for _, figure := range lacking {
		can.Unmeasured[figure] = reason
	}
	return can
}

// watchDatabaseCPU reads the server's processor time during the run, and gets its limit ready.
// cpu is nil unless we started a real server.
func (r *reference) watchDatabaseCPU(cpu *servers.DatabaseCPU) error {
	if cpu == nil {
		return nil
	}
	r.dbCPU = cpu
	r.probes = append(r.probes, probe.Probe{
		Read: cpu.Stats, CPU: record.DBCores, CPULimit: record.DBCPULimit, CPUShare: record.DBCPU,
	})
	most := mostDatabaseCPU(r.scenario)
	if most == 0 {
		return nil
	}
	// Whichever variant runs first describes the environment of all.
	method, err := cpu.PrepareLimit(r.scenario.DBServer, most)
	r.info.Environment.DBThrottle = method
	if method == record.ThrottleDocker {
		r.info.ArmTime += dockerUpdateTime
	}
	if method == record.ThrottleSignals && comparesPools(r.scenario) {
		r.info.Notes = append(r.info.Notes, SignalsHidePoolCost)
	}
	return choiceAsInputError(err)
}

// limitDatabaseCPU holds the server to database.cpu, if the variant has that.
func (r *reference) limitDatabaseCPU(ctx context.Context) error {
	cores := r.variant.Database.CPU
	if cores == 0 {
		return nil
	}
	if err := r.dbCPU.Limit(ctx, cores); err != nil {
		return err
	}
	r.health = append(r.health, limitCheck(r.dbCPU.Stats))
	return nil
}

// limitCheck returns a health check that fails if a limit does not hold, as when an engine accepts
// one that its kernel cannot enforce. db_cpu ends at 100%, so it alone would not show that.
func limitCheck(read statsReader) func() error {
	const (
		period     = time.Second
		readWithin = 20 * time.Millisecond
		// A duty cycle that is late on a busy machine runs up a debt, and then repays it.
		factor, grace = 1.25, time.Second
	)
	var first meter.Stats
	var checked time.Time
	return func() error {
		if time.Since(checked) < period {
			return nil
		}
		checked = time.Now()
		ctx, cancel := context.WithTimeout(context.Background(), readWithin)
		defer cancel()
		now := read(ctx)
		if now.CPU == 0 {
			return nil
		}
		if first.CPU == 0 || now.Breaks[record.DBCores] != first.Breaks[record.DBCores] {
			first = now
		}
		used, allowed := now.CPU-first.CPU, now.CPUAllowed-first.CPUAllowed
		if used.Seconds() > factor*allowed.Seconds()+grace.Seconds() {
			return fmt.Errorf("the database's CPU limit does not hold: it used %v of processor time, where %v was allowed",
				used.Round(time.Millisecond), allowed.Round(time.Millisecond))
		}
		return nil
	}
}
