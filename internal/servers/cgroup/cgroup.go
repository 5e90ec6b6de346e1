// Package cgroup finds a process's Linux control group, and reads and writes the few
// files that measure and limit its processor time. It knows both versions of the interface.
package cgroup

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Group is a control group's folder.
type Group struct {
	Dir string
	V2  bool
}

// Of returns the group that a process is in for a controller, such as cpu or cpuacct.
func Of(pid int, controller string) (Group, error) {
	memberships, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil {
		return Group{}, err
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return Group{}, err
	}
	return find(string(memberships), string(mounts), controller)
}

// find is Of, given the text of the two files. See cgroups(7) and proc_pid_mountinfo(5).
func find(memberships, mounts, controller string) (Group, error) {
	lists := func(names string) bool { return slices.Contains(strings.Split(names, ","), controller) }
	// A controller that no hierarchy of version 1 has taken belongs to version 2.
	path, v2 := "", true
	for line := range strings.Lines(memberships) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // number, controllers, path
		switch {
		case len(fields) < 3:
		case lists(fields[1]):
			path, v2 = fields[2], false
		case fields[1] == "" && v2:
			path = fields[2]
		}
	}
	for line := range strings.Lines(mounts) {
		left, right, _ := strings.Cut(line, " - ")
		place, filesystem := strings.Fields(left), strings.Fields(right)
		if len(place) < 5 || len(filesystem) < 3 {
			continue
		}
		root, mountPoint, kind, options := place[3], place[4], filesystem[0], filesystem[2]
		matches := v2 && kind == "cgroup2" || !v2 && kind == "cgroup" && lists(options)
		// A mount may show only a part of the hierarchy, and a path with .. lies outside our namespace.
		inside, err := filepath.Rel(root, path)
		if matches && err == nil && filepath.IsLocal(inside) && !strings.HasPrefix(path, "/..") {
			return Group{Dir: filepath.Join(mountPoint, inside), V2: v2}, nil
		}
	}
	return Group{}, fmt.Errorf("no cgroup with the %s controller is mounted", controller)
}

// Child names a group inside this one. It does not make it.
func (g Group) Child(name string) Group { return Group{Dir: filepath.Join(g.Dir, name), V2: g.V2} }

// Add moves a process, with all its threads, into the group.
func (g Group) Add(pid int) error { return g.write("cgroup.procs", strconv.Itoa(pid)) }

// Bandwidth turns a number of cores into the microseconds that a group may run in each period.
// A group that has used its quota stands still until the next period, so that is kept short.
func Bandwidth(cores float64) (quota, period int64) {
	const shortestPeriod, leastQuota, longestPeriod = 20_000, 1000, 1_000_000 // the last two are the kernel's
	period = int64(min(max(shortestPeriod, math.Ceil(leastQuota/cores)), longestPeriod))
	return max(int64(math.Round(cores*float64(period))), leastQuota), period
}

// Limit holds the group to a number of cores.
func (g Group) Limit(cores float64) error {
	quota, period := Bandwidth(cores)
	if g.V2 {
		return g.write("cpu.max", fmt.Sprint(quota, period))
	}
	if err := g.write("cpu.cfs_period_us", fmt.Sprint(period)); err != nil {
		return err
	}
	return g.write("cpu.cfs_quota_us", fmt.Sprint(quota))
}

// Prioritize gives the group the highest weight among its siblings. Together with a limit, that
// makes its allowance a share that it really gets, and not only the most that it may get.
func (g Group) Prioritize() error {
	if g.V2 {
		return g.write("cpu.weight", "10000")
	}
	return g.write("cpu.shares", "262144")
}

// NoLimit gives the file, and what to write to it, that takes the group's limit away.
func (g Group) NoLimit() (file, text string) {
	if g.V2 {
		return "cpu.max", "max"
	}
	return "cpu.cfs_quota_us", "-1"
}

// Lift takes the group's limit away.
func (g Group) Lift() error { return g.write(g.NoLimit()) }

// CPUTime is the processor time that the group has used. In version 1 it must be a group of cpuacct.
func (g Group) CPUTime() (time.Duration, error) {
	file := "cpuacct.usage"
	if g.V2 {
		file = "cpu.stat"
	}
	text, err := os.ReadFile(filepath.Join(g.Dir, file))
	if err != nil {
		return 0, err
	}
	return ParseCPUTime(string(text))
}

// ParseCPUTime reads the first line of cpuacct.usage (version 1) or cpu.stat (version 2).
func ParseCPUTime(text string) (time.Duration, error) {
	line, _, _ := strings.Cut(text, "\n")
	number, inMicroseconds := strings.CutPrefix(line, "usage_usec ")
	used, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("reading a cgroup's processor time: %w", err)
	}
	if inMicroseconds {
		return time.Duration(used) * time.Microsecond, nil
	}
	return time.Duration(used), nil
}

// write never creates the file: one that is missing means that the group lacks the controller.
func (g Group) write(file, text string) error {
	f, err := os.OpenFile(filepath.Join(g.Dir, file), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(text)
	return err
}
