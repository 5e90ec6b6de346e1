package system

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cachedrill/cachedrill/internal/proctree"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
)

const (
	discardsChildren = "a process of the service ignores SIGCHLD, so the kernel keeps no account of its children's work"
	unknownSharing   = "the system does not say which pages the service's processes share"
)

// processSources gives the source of the service's processor time and memory, if they can have one.
func (e *external) processSources() map[record.Metric]string {
	if len(e.target.Command) == 0 || proctree.IsLauncher(e.target.Command[0]) {
		return map[record.Metric]string{}
	}
	return forEach(processFigures, "the processes that target.command starts")
}

// probeProcesses adds a probe of the processes that target.command started,
// unless the service's work is done by others.
func (e *external) probeProcesses(ctx context.Context) error {
	tree := &proctree.Tree{}
	first, err := tree.Read(e.pid())
	if reason := e.whyUnmeasurable(ctx, tree, err); reason != "" {
		e.noteNoData(processFigures, reason)
		return e.dropSource(processFigures, reason)
	}
	if !first.MemoryKnown {
		memory := []record.Metric{record.ServiceMemory}
		e.noteNoData(memory, unknownSharing)
		if err := e.dropSource(memory, unknownSharing); err != nil {
			return err
		}
	}
	e.processes = tree
	e.probes = append(e.probes, probe.Probe{Read: e.readProcesses, CPU: record.ServiceCPU})
	if tree.DiscardsChildren() {
		return e.dropSource([]record.Metric{record.ServiceCPU}, discardsChildren)
	}
	return nil
}

// whyUnmeasurable says why a tree's figures would not be the service's, or is empty if they would.
func (e *external) whyUnmeasurable(ctx context.Context, tree *proctree.Tree, readErr error) string {
	programs := append(tree.Names(), e.command[0])
	launcher := slices.IndexFunc(programs, proctree.IsLauncher)
	switch {
	case readErr != nil:
		return fmt.Sprintf("the processes cannot be listed (%v)", readErr)
	case launcher >= 0:
		return launcherReason(programs[launcher])
	case !tree.Listens(ctx):
		return "no process that target.command started is seen to listen for connections, so the service runs elsewhere"
	}
	return ""
}

func launcherReason(program string) string {
	return "target.command runs " + filepath.Base(program) + ", whose work is done in processes that are not its own"
}

func (e *external) readProcesses(context.Context) servers.Stats {
	usage, err := e.processes.Read(e.pid())
	if err != nil {
		return servers.Stats{}
	}
	stats := servers.Stats{
		CPU: probe.KnownCPU(usage.CPU), Breaks: map[record.Metric]int{record.ServiceCPU: usage.CPUBreaks},
	}
	if usage.MemoryKnown {
		stats.Gauges = map[record.Metric]float64{record.ServiceMemory: float64(usage.Memory)}
	}
	return stats
}

// pid is that of target.command, or -1 while it is not running.
func (e *external) pid() int {
	if child := e.child.Load(); child != nil {
		return child.Pid()
	}
	return -1
}

// Finish retracts the processor time if some of it went uncounted.
func (e *external) Finish(ctx context.Context) Remarks {
	if e.processes != nil && e.processes.DiscardsChildren() {
		e.retract([]record.Metric{record.ServiceCPU}, discardsChildren)
	}
	return e.base.Finish(ctx)
}
