// Package machineload measures whether this machine has processor time to spare, and how long
// some processes wait for it. It reads a few small files of Linux's /proc and /sys, and never
// stops the world. Where those are missing, as on macOS, every figure is unknown.
package machineload

import (
	"io/fs"
	"os"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// minSpan is the shortest time that is measured. The kernel counts in ticks of 10 ms.
const minSpan = 50 * time.Millisecond

// A Meter turns the kernel's running totals into gauges. It is not for concurrent use.
type Meter struct {
	root   fs.FS
	pids   []int
	cpus   map[int]bool // those that this process may run on
	quotas []quota
	last   totals
}

// totals are the kernel's counters at one instant.
type totals struct {
	at      time.Time
	cpu     cpuTimes
	cgroups []cgroupTimes            // in the order of Meter.quotas
	waits   map[string]time.Duration // by thread
}

// New begins to measure the processors that this process may use, and the waits of
// the given processes. It reports false if the system does not tell.
func New(pids ...int) (*Meter, bool) { return newMeter(os.DirFS("/"), time.Now(), pids) }

func newMeter(root fs.FS, now time.Time, pids []int) (*Meter, bool) {
	m := &Meter{root: root, pids: pids, cpus: allowedCPUs(root), quotas: findQuotas(root)}
	m.last = m.readTotals(now)
	return m, m.last.cpu.count > 0
}

func (m *Meter) readTotals(now time.Time) totals {
	t := totals{at: now, cpu: readCPUTimes(m.root, m.cpus), waits: readWaits(m.root, m.pids)}
	for _, q := range m.quotas {
		t.cgroups = append(t.cgroups, q.read(m.root))
	}
	return t
}

// Read gives the mean of each gauge since the last call that gave any. It gives none
// if that was too recent to tell.
func (m *Meter) Read(now time.Time) map[record.Metric]float64 {
	elapsed := now.Sub(m.last.at)
	if elapsed < minSpan {
		return nil
	}
	before, after := m.last, m.readTotals(now)
	m.last = after
	if after.cpu.count == 0 || after.cpu.count != before.cpu.count {
		return nil
	}
	inCores := func(d time.Duration) float64 { return max(float64(d)/float64(elapsed), 0) }

	// A tickless kernel times idleness exactly but only samples work, so work is taken as the rest.
	cores := float64(after.cpu.count)
	idle := min(inCores(after.cpu.idle-before.cpu.idle), cores)
	busy, withheld := cores-idle, inCores(after.cpu.steal-before.cpu.steal)
	var throttled float64
	for i, q := range m.quotas {
		if before.cgroups[i].used == 0 || after.cgroups[i].used == 0 {
			continue // it could not be read
		}
		throttled = max(throttled, inCores(after.cgroups[i].throttled-before.cgroups[i].throttled))
		used := inCores(after.cgroups[i].used - before.cgroups[i].used)
		if left := max(q.cores-used, 0); left < idle {
			busy, idle = used, left
		}
	}
	gauges := map[record.Metric]float64{
		record.MachineCPU: busy, record.MachineIdle: idle, record.CPUWithheld: withheld + throttled,
	}
	if len(before.waits) > 0 && len(after.waits) > 0 {
		var waited time.Duration
		for thread, total := range after.waits {
			waited += max(total-before.waits[thread], 0) // a new thread starts from 0
		}
		gauges[record.CPUWait] = inCores(waited)
	}
	return gauges
}
