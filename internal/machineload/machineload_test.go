package machineload

import (
	"maps"
	"math"
	"os"
	"runtime"
	"testing"
	"testing/fstest"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

type files = map[string]string

func write(root fstest.MapFS, all ...files) {
	for _, some := range all {
		for name, text := range some {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
	}
}

func TestGaugesOverOneSecond(t *testing.T) {
	// Processor 1 is idle throughout, but outside the mask. Thread 9 starts, and thread 8 ends.
	before := files{
		"proc/self/status": "Name:\tcachedrill\nCpus_allowed_list:\t0,2-3\n",
		"proc/stat": "cpu 4 0 0 0 0 0 0 0\ncpu0 1 0 0 0 0 0 0 0\ncpu1 1 0 0 0 0 0 0 0\n" +
			"cpu2 1 0 0 0 0 0 0 0\ncpu3 1 0 0 0 0 0 0 0\nintr 1\n",
		"proc/7/task/7/schedstat": "1 1000000000 1\n",
		"proc/7/task/8/schedstat": "1 5000000000 1\n",
	}
	after := files{
		"proc/stat": "cpu 4 0 0 0 0 0 0 0\ncpu0 91 0 0 0 0 0 0 10\ncpu1 1 0 0 100 0 0 0 0\n" +
			"cpu2 51 0 0 40 10 0 0 0\ncpu3 1 0 0 100 0 0 0 0\nintr 1\n",
		"proc/7/task/7/schedstat": "1 1200000000 1\n",
		"proc/7/task/8/schedstat": "",
		"proc/7/task/9/schedstat": "1 100000000 1\n",
	}
	for name, c := range map[string]struct {
		before, after        files
		busy, idle, withheld float64
	}{
		"no quota": {busy: 1.5, idle: 1.5, withheld: 0.1},
		"a quota on a parent group": {
			before: files{
				"proc/self/cgroup":              "0::/pod/app\n",
				"sys/fs/cgroup/pod/app/cpu.max": "max 100000\n",
				"sys/fs/cgroup/pod/cpu.max":     "50000 100000\n",
				"sys/fs/cgroup/pod/cpu.stat":    "usage_usec 1\nthrottled_usec 0\n",
			},
			after: files{"sys/fs/cgroup/pod/cpu.stat": "usage_usec 450001\nthrottled_usec 300000\n"},
			busy:  0.45, idle: 0.05, withheld: 0.4,
		},
		"version 1, in a container": {
			before: files{
				"proc/self/cgroup":                    "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n",
				"sys/fs/cgroup/cpu/cpu.cfs_quota_us":  "100000\n",
				"sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
				"sys/fs/cgroup/cpuacct/cpuacct.usage": "1\n",
			},
			after: files{
				"sys/fs/cgroup/cpuacct/cpuacct.usage": "1000000001\n",
				"sys/fs/cgroup/cpu/cpu.stat":          "throttled_time 500000000\n",
			},
			busy: 1, idle: 0, withheld: 0.6,
		},
	} {
		root, start := fstest.MapFS{}, time.Unix(0, 0)
		write(root, before, c.before)
		m, known := newMeter(root, start, []int{7})
		write(root, after, c.after)
		if early := m.Read(start.Add(tick)); !known || early != nil {
			t.Errorf("%s: known is %v, and one tick gave %v", name, known, early)
		}
		got := m.Read(start.Add(time.Second))
		want := map[record.Metric]float64{
			record.MachineCPU: c.busy, record.MachineIdle: c.idle, record.CPUWithheld: c.withheld, record.CPUWait: 0.3,
		}
		if !maps.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestUnknownWithoutRealCounters(t *testing.T) {
	sandbox := files{"proc/self/status": "Cpus_allowed_list:\t0\n", "proc/stat": "cpu0 0 0 0 0 0 0 0 0 0 0\n"}
	for _, contents := range []files{nil, sandbox} {
		root := fstest.MapFS{}
		write(root, contents)
		if _, known := newMeter(root, time.Now(), nil); known {
			t.Errorf("the load is known from %v", contents)
		}
	}
}

func TestThisMachine(t *testing.T) {
	m, known := New(os.Getpid())
	if !known {
		t.Skip("this system does not tell")
	}
	got := m.Read(time.Now().Add(time.Second))
	if cores := got[record.MachineCPU] + got[record.MachineIdle]; cores <= 0 || cores > float64(runtime.NumCPU())+1e-9 {
		t.Errorf("got %v on %d cores", got, runtime.NumCPU())
	}
}
