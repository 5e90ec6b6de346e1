package docker

import (
	"context"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/cachedrill/cachedrill/internal/servers/cgroup"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
)

// findCgroup returns the container's control group, or nil if this machine cannot
// see it, as when the engine runs in a virtual machine.
func findCgroup(ctx context.Context, engine *client.Client, id string) *cgroup.Group {
	found, err := engine.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if err != nil || found.Container.State == nil {
		return nil
	}
	group, err := cgroup.Of(found.Container.State.Pid, "cpuacct")
	if err != nil || !strings.Contains(group.Dir, id) { // another machine's pid may be in use here too
		return nil
	}
	return &group
}

// CPUTime implements machine.CPUMeter, with the time of the whole container. The engine's own
// statistics can take a second. The shell is quick, but only second best: it shares the container's limit.
func (p *process) CPUTime(ctx context.Context) (time.Duration, error) {
	if p.host.cgroup != nil {
		return p.host.cgroup.CPUTime()
	}
	const script = `used=; for file in /sys/fs/cgroup/cpuacct/cpuacct.usage /sys/fs/cgroup/cpu.stat; do ` +
		`[ -r $file ] && read -r used <$file && break; done; reply "$used"`
	line, _, err := p.host.send(ctx, script)
	if err != nil {
		return 0, err
	}
	return cgroup.ParseCPUTime(line)
}

// NewThrottle returns the engine's own limit on a container that Start returned.
func NewThrottle(m machine.Machine) machine.Throttle { return throttle{m.(*containerMachine)} }

type throttle struct{ host *containerMachine }

func (t throttle) Limit(ctx context.Context, _ machine.Child, cores float64) error {
	quota, period := cgroup.Bandwidth(cores)
	return t.update(ctx, container.Resources{CPUQuota: quota, CPUPeriod: period})
}

func (t throttle) Lift(ctx context.Context) error {
	return t.update(ctx, container.Resources{CPUQuota: -1})
}

func (t throttle) Close(ctx context.Context) error { return t.Lift(ctx) }

func (t throttle) update(ctx context.Context, r container.Resources) error {
	_, err := t.host.engine.ContainerUpdate(ctx, t.host.id, client.ContainerUpdateOptions{Resources: &r})
	return err
}
