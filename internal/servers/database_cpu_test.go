package servers

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/cachedrill/cachedrill/internal/servers/cgroup"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
)

const testCores = 0.1

// needThrottle skips a test of cgroups where this user cannot make one, and gives the method's mode.
func needThrottle(t *testing.T, method string) (mode string) {
	if method == record.ThrottleDocker {
		return spec.Docker
	}
	if method == record.ThrottleCgroup {
		group, err := local.NewCgroup(testCores)
		if err != nil {
			t.Skip(err)
		}
		check(t, group.Close(t.Context()))
	}
	return spec.Local
}

// limit holds the database to testCores, and gives it more work than it will ever finish.
func limit(ctx context.Context, access *Access, method string) {
	if got := must(access.CPU.PrepareLimit(spec.Database{Throttle: method}, testCores)); got != method {
		panic("limited by " + got)
	}
	if err := access.CPU.Limit(ctx, testCores); err != nil {
		panic(err)
	}
	keepBusy(ctx, access)
}

func keepBusy(ctx context.Context, access *Access) {
	db := must(sql.Open("mysql", access.DSN))
	go func() {
		defer db.Close()
		_, _ = db.ExecContext(ctx, "DO BENCHMARK(1000000000000, MD5('x'))") // until the server is killed
	}()
}

// wantHeld waits for the server to use some processor time, and checks that it had to wait for it.
// A busy machine only makes that longer.
func wantHeld(t *testing.T, cpu *DatabaseCPU, cores float64) {
	t.Helper()
	const work = 80 * time.Millisecond
	eventually(t, fmt.Sprintf("the database is held to %v cores", cores), func() bool {
		began, first := time.Now(), cpu.Stats(t.Context())
		last := first
		for first.CPU > 0 && last.CPU-first.CPU < work && time.Since(began) < 20*time.Second {
			time.Sleep(20 * time.Millisecond)
			last = cpu.Stats(t.Context())
		}
		used, allowed := last.CPU-first.CPU, last.CPUAllowed-first.CPUAllowed
		rate := allowed.Seconds() / time.Since(began).Seconds()
		return used >= work && used < allowed*3/2 && rate > 0.9*cores && rate <= cores
	})
}

func TestTheDatabasesLimitOutlastsFaultsButNotTheRun(t *testing.T) {
	for _, method := range []string{record.ThrottleCgroup, record.ThrottleSignals, record.ThrottleDocker} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			d := newDB(t, needThrottle(t, method))
			db, access := open(t, d)
			targets, cpu := NewTargets(nil, access), access.CPU
			limit(t.Context(), access, method)
			wantHeld(t, cpu, testCores)

			undo := startFault(t, targets, "db_cpu, keep: 50%")
			wantHeld(t, cpu, testCores/2)
			undo()

			undo = startFault(t, targets, "db_freeze")
			eventually(t, "it is frozen", func() bool { return !d.server.Running() && !serves(db) })
			if serves(db) {
				t.Error("the limit ended a freeze")
			}
			undo()

			breaks := cpu.Stats(t.Context()).Breaks[record.DBCores]
			undo = startFault(t, targets, "db_kill")
			eventually(t, "a killed server has no reading", func() bool { return cpu.Stats(t.Context()).CPU == 0 })
			undo()
			if cpu.Stats(t.Context()).Breaks[record.DBCores] == breaks {
				t.Error("the new process's time would be taken for the old one's")
			}
			keepBusy(t.Context(), access)
			wantHeld(t, cpu, testCores)

			check(t, cpu.Close())
			if p, ok := d.server.Child().(*local.Process); ok && (isStopped(p.Pid()) || ownCgroupOf(p.Pid()) != "") {
				t.Error("the server was left stopped, or in its cgroup")
			}
			check(t, d.Err())
		})
	}
}

func isStopped(pid int) bool {
	status, _ := (&process.Process{Pid: int32(pid)}).Status()
	return slices.Contains(status, process.Stop)
}

// ownCgroupOf returns the folder of the group that a limit made for a process, or "".
func ownCgroupOf(pid int) string {
	group, err := cgroup.Of(pid, "cpu")
	if err != nil || !strings.HasPrefix(filepath.Base(group.Dir), "cachedrill-") {
		return ""
	}
	return group.Dir
}

// throttlerRole, with a method after it, is a harness that limits a busy database and prints its pid.
const throttlerRole = "throttler by "

func actAsThrottler(method string) {
	d := must(StartDB(context.Background(), spec.Local, spec.Database{}))
	access := must(d.Open())
	limit(context.Background(), access, method)
	fmt.Println(d.server.Child().(*local.Process).Pid())
	_, _ = io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive([]io.Closer{d, access}) // or the collector would close the watchdogs' pipes
}

func TestAKilledHarnessLeavesNoStoppedServerAndNoCgroup(t *testing.T) {
	for _, method := range []string{record.ThrottleCgroup, record.ThrottleSignals} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			need(t, needThrottle(t, method), local.FindDatabase(), "")
			harness := childInRole(throttlerRole + method)
			defer must(harness.StdinPipe()).Close()
			output := bufio.NewReader(must(harness.StdoutPipe()))
			check(t, harness.Start())
			var pid int
			must(fmt.Fscanln(output, &pid))
			var group string
			eventually(t, "the server is held", func() bool {
				group = ownCgroupOf(pid)
				return group != "" || isStopped(pid)
			})

			check(t, harness.Process.Kill())
			wantError(t, harness.Wait(), "killed")
			eventually(t, "the server and its cgroup are gone", func() bool {
				status, err := (&process.Process{Pid: int32(pid)}).Status()
				_, groupErr := os.Stat(group)
				return (err != nil || slices.Contains(status, process.Zombie)) && groupErr != nil
			})
		})
	}
}
