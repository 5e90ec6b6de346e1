package machineload

import (
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of /proc/stat, which is the same on every Linux that Go runs on.
const tick = 10 * time.Millisecond

// readText gives a file's text, or "" if it cannot be read.
func readText(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name)
	return string(data)
}

// number gives the whole number in a text, or 0 if it is not one.
func number(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n
}

// valueOf gives the word after key, in a text of lines such as "usage_usec 1200".
func valueOf(text, key string) string {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == key {
			return fields[1]
		}
	}
	return ""
}

// allowedCPUs reads this process's affinity mask, which is written as "0-3,8".
func allowedCPUs(root fs.FS) map[int]bool {
	cpus := map[int]bool{}
	list := valueOf(readText(root, "proc/self/status"), "Cpus_allowed_list:")
	if list == "" {
		return cpus
	}
	for span := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		for cpu := number(first); cpu <= number(last); cpu++ {
			cpus[int(cpu)] = true
		}
	}
	return cpus
}

// cpuTimes are the sums over some processors. Steal is time that a hypervisor gave to another guest.
type cpuTimes struct {
	count       int
	idle, steal time.Duration
}

func readCPUTimes(root fs.FS, cpus map[int]bool) (sum cpuTimes) {
	const idle, iowait, steal = 4, 5, 8 // columns
	var total int64
	for line := range strings.Lines(readText(root, "proc/stat")) {
		if !strings.HasPrefix(line, "cpu") {
			break // the processors come first
		}
		fields := strings.Fields(line)
		cpu, err := strconv.Atoi(strings.TrimPrefix(fields[0], "cpu"))
		if err != nil || !cpus[cpu] || len(fields) <= steal {
			continue
		}
		sum.count++
		sum.idle += time.Duration(number(fields[idle])+number(fields[iowait])) * tick
		sum.steal += time.Duration(number(fields[steal])) * tick
		total += number(fields[1]) + number(fields[idle])
	}
	if total == 0 {
		return cpuTimes{} // a sandbox such as gVisor writes only zeros, which would read as never idle
	}
	return sum
}

// readWaits gives the time that each thread of some processes has spent ready to run but not running.
func readWaits(root fs.FS, pids []int) map[string]time.Duration {
	waits := map[string]time.Duration{}
	for _, pid := range pids {
		dir := fmt.Sprintf("proc/%d/task", pid)
		threads, _ := fs.ReadDir(root, dir) // a process that has ended waits for nothing
		for _, thread := range threads {
			fields := strings.Fields(readText(root, path.Join(dir, thread.Name(), "schedstat")))
			if len(fields) > 1 {
				waits[thread.Name()] = time.Duration(number(fields[1]))
			}
		}
	}
	return waits
}
