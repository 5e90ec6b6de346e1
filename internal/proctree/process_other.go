//go:build !linux

package proctree

import (
	"syscall"
	"time"

	gopsutil "github.com/shirou/gopsutil/v4/process"
)

const reportsReapedCPU = false

func listProcesses() (pids []int, err error) {
	all, err := gopsutil.Pids()
	for _, pid := range all {
		pids = append(pids, int(pid))
	}
	return pids, err
}

// readProcess reports false if the process has ended, or may not be read.
func readProcess(pid int) (process, bool) {
	p := gopsutil.Process{Pid: int32(pid)}
	parent, parentErr := p.Ppid()
	group, groupErr := syscall.Getpgid(pid)
	times, timesErr := p.Times()
	memory, memoryErr := p.MemoryInfo()
	if parentErr != nil || groupErr != nil || timesErr != nil || memoryErr != nil {
		return process{}, false
	}
	started, _ := p.CreateTime() // without it, the pid alone tells processes apart
	name, _ := p.Name()          // an empty one is no launcher's
	return process{
		pid: pid, parent: int(parent), group: group, started: uint64(started), name: name,
		cpu:      time.Duration((times.User + times.System) * float64(time.Second)),
		resident: int64(memory.RSS),
	}, true
}

// proportionalSize is known only on Linux.
func proportionalSize(int) (int64, bool) { return 0, false }
