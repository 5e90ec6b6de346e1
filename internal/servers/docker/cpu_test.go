package docker

import (
	"os/exec"
	"testing"

	"github.com/cachedrill/cachedrill/internal/servers/machine"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/testenv"
)

// The shell is what reads the time when the engine is in a virtual machine.
func TestTheShellReadsTheSameProcessorTimeAsTheHost(t *testing.T) {
	image := spec.Redis{}.DockerImage()
	if exec.Command("docker", "image", "inspect", image).Run() != nil {
		testenv.Missing(t, "there is no Docker engine with the image "+image+"; .ci/images builds it")
	}
	m, err := Start(t.Context(), image, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	host := m.(*containerMachine)
	var meter machine.CPUMeter = &process{host: host}
	group := host.cgroup

	before, err := meter.CPUTime(t.Context())
	host.cgroup = nil
	byShell, shellErr := meter.CPUTime(t.Context())
	host.cgroup = group
	after, _ := meter.CPUTime(t.Context())
	if err != nil || shellErr != nil || before <= 0 || byShell < before || byShell > after {
		t.Errorf("the shell read %v (%v), between %v (%v) and %v", byShell, shellErr, before, err, after)
	}
}
