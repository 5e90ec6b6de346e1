package machineload

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// Where cgroups are mounted. Version 1 has a tree for each controller.
const (
	mountV2      = "sys/fs/cgroup"
	mountCPU     = "sys/fs/cgroup/cpu"
	mountCPUAcct = "sys/fs/cgroup/cpuacct"
)

// A quota is a cgroup's limit on processor time, such as a container's.
type quota struct {
	cores float64
	group string // its path within the tree
	isV1  bool
}

// cgroupTimes are a cgroup's running totals. They are 0 if they could not be read.
type cgroupTimes struct{ used, throttled time.Duration }

// findQuotas lists the quotas of this process's cgroup and of those above it. In a
// container, the path may not exist, and the root of the tree is the container's own group.
func findQuotas(root fs.FS) (quotas []quota) {
	for line := range strings.Lines(readText(root, "proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // number, controllers, path
		if len(fields) < 3 {
			continue
		}
		isV1 := slices.Contains(strings.Split(fields[1], ","), "cpu")
		if !isV1 && fields[1] != "" {
			continue
		}
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			if cores := readLimit(root, group, isV1); cores > 0 {
				quotas = append(quotas, quota{cores: cores, group: group, isV1: isV1})
			}
			if group == "/" {
				break
			}
		}
	}
	return quotas
}

// readLimit gives a group's quota in cores, or 0 if it has none.
func readLimit(root fs.FS, group string, isV1 bool) float64 {
	var allowed, period string
	if isV1 {
		allowed = readText(root, path.Join(mountCPU, group, "cpu.cfs_quota_us"))
		period = readText(root, path.Join(mountCPU, group, "cpu.cfs_period_us"))
	} else {
		allowed, period, _ = strings.Cut(readText(root, path.Join(mountV2, group, "cpu.max")), " ")
	}
	if number(allowed) <= 0 || number(period) <= 0 { // "max" and -1 mean no limit
		return 0
	}
	return float64(number(allowed)) / float64(number(period))
}

func (q quota) read(root fs.FS) cgroupTimes {
	if q.isV1 {
		stat := readText(root, path.Join(mountCPU, q.group, "cpu.stat"))
		return cgroupTimes{
			used:      time.Duration(number(readText(root, path.Join(mountCPUAcct, q.group, "cpuacct.usage")))),
			throttled: time.Duration(number(valueOf(stat, "throttled_time"))),
		}
	}
	stat := readText(root, path.Join(mountV2, q.group, "cpu.stat"))
	return cgroupTimes{
		used:      time.Duration(number(valueOf(stat, "usage_usec"))) * time.Microsecond,
		throttled: time.Duration(number(valueOf(stat, "throttled_usec"))) * time.Microsecond,
	}
}
