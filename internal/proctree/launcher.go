package proctree

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/shirou/gopsutil/v4/net"
)

// launchers start or reach a program that is not their descendant.
var launchers = []string{
	"docker", "docker-compose", "podman", "podman-compose", "nerdctl", "finch", "lima", "limactl", "vagrant",
	"kubectl", "oc", "minikube", "skaffold", "tilt", "telepresence", "devspace",
	"ssh", "autossh", "socat", "systemctl", "systemd-run",
}

// IsLauncher reports whether a program is known to do its work elsewhere: in a
// container, or on another machine.
func IsLauncher(program string) bool { return slices.Contains(launchers, filepath.Base(program)) }

// Listens reports whether any member at the last reading waits for connections.
// If none does, the service runs elsewhere.
func (t *Tree) Listens(ctx context.Context) bool {
	t.mu.Lock()
	pids := slices.Sorted(maps.Keys(t.members))
	t.mu.Unlock()
	listening := func(socket net.ConnectionStat) bool {
		bound := socket.Family == syscall.AF_UNIX && socket.Laddr.IP != "" // IP holds its path
		return bound || socket.Status == "LISTEN"
	}
	for _, pid := range pids {
		sockets, err := net.ConnectionsPidWithoutUidsWithContext(ctx, "all", int32(pid))
		if err == nil && slices.ContainsFunc(sockets, listening) {
			return true
		}
	}
	return false
}
