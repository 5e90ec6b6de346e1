package runner

import (
	"context"
	"os"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/record"
)

func harnessProbe() probe { return processProbe(os.Getpid, record.HarnessCPU, record.HarnessMemory) }

// processProbe reads one process of our own, without its children. For a user's
// service, see treeProbe.
func processProbe(pid func() int, cpu, memory record.Metric) probe {
	return probe{cpu: cpu, read: func(ctx context.Context) (stats servers.Stats) {
		p := process.Process{Pid: int32(pid())}
		if times, err := p.TimesWithContext(ctx); err == nil {
			stats.CPU = knownCPU(time.Duration((times.User + times.System) * float64(time.Second)))
		}
		if info, err := p.MemoryInfoWithContext(ctx); err == nil {
			stats.Gauges = map[record.Metric]float64{memory: float64(info.RSS)}
		}
		return stats
	}}
}

// knownCPU keeps a process that has not yet used a tick from reading as unknown.
func knownCPU(used time.Duration) time.Duration { return used + time.Nanosecond }
