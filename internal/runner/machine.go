package runner

import (
	"context"
	"os"
	"time"

	"github.com/cachedrill/cachedrill/internal/machineload"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
)

// machineProbes read this process, and how busy the machine is if that can be known.
// servicePID is 0 unless the reference service has a process of its own.
func machineProbes(servicePID int) []probe.Probe {
	probes := []probe.Probe{probe.Process(os.Getpid(), record.HarnessCPU, record.HarnessMemory)}
	pids := []int{os.Getpid()}
	if servicePID != 0 {
		pids = append(pids, servicePID)
	}
	load, known := machineload.New(pids...)
	if !known {
		return probes
	}
	return append(probes, probe.Probe{Read: func(context.Context) meter.Stats {
		return meter.Stats{Gauges: load.Read(time.Now())}
	}})
}
