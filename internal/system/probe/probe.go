// Package probe reads the counters and gauges of servers and processes during a
// run, and turns the readings into the figures of each interval.
//
// A [Probe] reads one source, such as Redis or a Prometheus endpoint. A [Sampler]
// calls every probe at each boundary between intervals. When the generator closes
// an interval, [Sampler.Fill] adds the growth between its two readings to it.
package probe

import (
	"context"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/record"
)

// A Probe reads running totals and gauges from one source.
type Probe struct {
	// Read leaves out what it could not read. Calls never overlap.
	Read func(context.Context) meter.Stats
	// CPU, if set, is the gauge that the source's processor time becomes.
	CPU record.Metric
	// CPULimit and CPUShare are set for a source that may have a limit. They become the cores
	// that it was allowed, and the share of those that it used.
	CPULimit, CPUShare record.Metric
	// Name is set for a source that can restart or stop answering. It begins the
	// note that says so, as in "Redis stopped answering".
	Name string
	// Withheld, if set, lists the counts to leave out of the interval that is being
	// filled, because another probe is the better source of them just then.
	Withheld func() []record.Metric
	// Complete, if set, adds to the run's last reading what was still under way when that was taken.
	// It is called once the last request has an outcome, and may wait briefly.
	Complete func(last meter.Stats)
}

// Process reads the processor time and memory of one process, without its children.
func Process(pid int, cpu, memory record.Metric) Probe {
	return Probe{CPU: cpu, Read: func(ctx context.Context) (stats meter.Stats) {
		p := process.Process{Pid: int32(pid)}
		if times, err := p.TimesWithContext(ctx); err == nil {
			stats.CPU = KnownCPU(time.Duration((times.User + times.System) * float64(time.Second)))
		}
		if info, err := p.MemoryInfoWithContext(ctx); err == nil {
			stats.Gauges = map[record.Metric]float64{memory: float64(info.RSS)}
		}
		return stats
	}}
}

// KnownCPU is a processor time that is never 0. In a reading 0 means unknown, and a
// new process may not have used a whole tick yet.
func KnownCPU(used time.Duration) time.Duration { return used + time.Nanosecond }
