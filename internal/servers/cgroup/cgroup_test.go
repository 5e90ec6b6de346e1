package cgroup

import (
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestFind(t *testing.T) {
	const (
		v1     = "30 25 0:26 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
		cpuset = "29 25 0:25 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
		v2     = "31 25 0:27 / /sys/fs/cgroup rw,nosuid - cgroup2 cgroup2 rw\n"
		part   = "30 25 0:26 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu\n"
	)
	for name, c := range map[string]struct {
		memberships, mounts string
		want                Group
	}{
		"version 2": {"0::/user.slice/a:b\n", v2, Group{"/sys/fs/cgroup/user.slice/a:b", true}},
		"both": {
			"3:cpuset:/x\n2:cpu,cpuacct:/ours\n0::/y\n", v2 + cpuset + v1, Group{"/sys/fs/cgroup/cpu,cpuacct/ours", false},
		},
		"in a container":        {"1:cpu:/docker/abc\n", part, Group{"/sys/fs/cgroup/cpu", false}},
		"outside the mount":     {"1:cpu:/docker/other\n", part, Group{}},
		"outside the namespace": {"0::/../other\n", v2, Group{}},
		"not mounted":           {"1:cpu:/\n0::/\n", v2, Group{}},
		"in none":               {"", v2, Group{}},
	} {
		got, err := find(c.memberships, c.mounts, "cpu")
		if got != c.want || (err != nil) != (c.want == Group{}) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBandwidthIsExactAndWithinTheKernelsRange(t *testing.T) {
	for _, cores := range []float64{0.001, 0.007, 0.05, 0.25, 1, 48} {
		quota, period := Bandwidth(cores)
		if quota < 1000 || period > 1e6 || math.Abs(float64(quota)/float64(period)/cores-1) > 0.001 {
			t.Errorf("%v cores are %d of %d", cores, quota, period)
		}
	}
}

func TestTheFilesOfVersion2(t *testing.T) {
	g := Group{Dir: t.TempDir(), V2: true}
	if g.Limit(0.25) == nil {
		t.Error("a group without the cpu controller took a limit")
	}
	for file, text := range map[string]string{"cpu.max": "max 100000\n", "cpu.stat": "usage_usec 1500\nuser_usec 9\n"} {
		if err := os.WriteFile(filepath.Join(g.Dir, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	wantMax := func(err error, want string) {
		t.Helper()
		if got, _ := os.ReadFile(filepath.Join(g.Dir, "cpu.max")); err != nil || string(got) != want {
			t.Errorf("cpu.max is %q, %v; want %q", got, err, want)
		}
	}
	wantMax(g.Limit(0.25), "5000 20000")
	wantMax(g.Lift(), "max")
	if used, err := g.CPUTime(); used != 1500*time.Microsecond {
		t.Errorf("used %v, %v", used, err)
	}
}
