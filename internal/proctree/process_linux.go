package proctree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	reportsReapedCPU = true
	// tick is the unit of times in /proc, whatever the kernel's own tick is.
	tick = 10 * time.Millisecond
)

func listProcesses() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// readProcess reports false if the process has ended.
func readProcess(pid int) (process, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, false
	}
	// The name is in brackets, and may hold spaces and brackets itself.
	text := string(stat)
	from, until := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[until+1:])
	if from < 0 || until < from || len(fields) < 31 {
		return process{}, false
	}
	// field goes by the numbers in proc_pid_stat(5), where the one after the name is 3.
	field := func(n int) int64 {
		value, _ := strconv.ParseInt(fields[n-3], 10, 64) // the kernel wrote a number
		return value
	}
	return process{
		pid: pid, parent: int(field(4)), group: int(field(5)), started: uint64(field(22)), name: text[from+1 : until],
		cpu:              time.Duration(field(14)+field(15)) * tick, // utime, stime
		reapedCPU:        time.Duration(field(16)+field(17)) * tick, // cutime, cstime
		discardsChildren: field(33)&(1<<(syscall.SIGCHLD-1)) != 0,   // sigignore
		resident:         field(24) * int64(os.Getpagesize()),       // rss
	}, true
}

// proportionalSize is a process's PSS. It reports false if it may not be read.
func proportionalSize(pid int) (int64, bool) {
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if errors.Is(err, fs.ErrNotExist) { // it has ended, or the kernel has no such file
		_, alive := readProcess(pid)
		return 0, !alive
	}
	if err != nil {
		return 0, errors.Is(err, syscall.ESRCH) // it is ending, and holds nothing
	}
	for line := range strings.Lines(string(rollup)) {
		if size, ok := strings.CutPrefix(line, "Pss:"); ok {
			kib, err := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(size, "kB\n")), 10, 64)
			return kib << 10, err == nil
		}
	}
	return 0, len(rollup) == 0
}
