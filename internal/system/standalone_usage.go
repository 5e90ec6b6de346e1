package system

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cachedrill/cachedrill/internal/proctree"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
)

const (
	discardsChildren = "a process of the service ignores SIGCHLD, so the kernel keeps no account of its children's work"
	unknownSharing   = "the system does not say which pages the service's processes share"
)

// processSources gives the source of the service's processor time and memory, if they can have one.
func (s *standalone) processSources() map[record.Metric]string {
	if len(s.target.Command) == 0 || proctree.IsLauncher(s.target.Command[0]) {
		return map[record.Metric]string{}
	}
	return describeAll(processFigures, "the processes that target.command starts")
}

// probeProcesses adds a probe of the processes that target.command started,
// unless the service's work is done by others.
func (s *standalone) probeProcesses(ctx context.Context) error {
	tree := &proctree.Tree{}
	first, err := tree.Read(s.pid())
	if reason := s.whyUnmeasurable(ctx, tree, err); reason != "" {
		s.noteNoData(processFigures, reason)
		return s.dropSource(processFigures, reason)
	}
	if !first.MemoryKnown {
		memory := []record.Metric{record.ServiceMemory}
		s.noteNoData(memory, unknownSharing)
		if err := s.dropSource(memory, unknownSharing); err != nil {
			return err
		}
	}
	s.processes, s.targets.ServicePeers = tree, tree.Peers
	s.probes = append(s.probes, probe.Probe{Read: s.readProcesses, CPU: record.ServiceCPU})
	if tree.DiscardsChildren() {
		return s.dropSource([]record.Metric{record.ServiceCPU}, discardsChildren)
	}
	return nil
}

// whyUnmeasurable says why a tree's figures would not be the service's, or is empty if they would.
func (s *standalone) whyUnmeasurable(ctx context.Context, tree *proctree.Tree, readErr error) string {
	programs := append(tree.Names(), s.command[0])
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

func (s *standalone) readProcesses(context.Context) meter.Stats {
	usage, err := s.processes.Read(s.pid())
	if err != nil {
		return meter.Stats{}
	}
	stats := meter.Stats{
		CPU: probe.KnownCPU(usage.CPU), Breaks: map[record.Metric]int{record.ServiceCPU: usage.CPUBreaks},
	}
	if usage.MemoryKnown {
		stats.Gauges = map[record.Metric]float64{record.ServiceMemory: float64(usage.Memory)}
	}
	return stats
}

// pid is that of target.command, or -1 while it is not running.
func (s *standalone) pid() int {
	if child := s.child.Load(); child != nil {
		return child.Pid()
	}
	return -1
}

// Finish retracts the processor time if some of it went uncounted, and says what ttl_scale did.
func (s *standalone) Finish(ctx context.Context) Remarks {
	if s.processes != nil && s.processes.DiscardsChildren() {
		s.retract([]record.Metric{record.ServiceCPU}, discardsChildren)
	}
	s.reportTTLScale()
	return s.base.Finish(ctx)
}
