package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cachedrill/cachedrill/internal/proctree"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

const discardedChildren = "a process of the service ignores SIGCHLD, so the kernel keeps no account of its children's work"

// watchProcesses adds a probe of the processes that target.command started,
// unless the service's work is done by others.
func (o *ownService) watchProcesses(ctx context.Context, st *stage, s *scenarios.Scenario) error {
	tree := &proctree.Tree{}
	first, err := tree.Read(o.pid())
	if reason := o.unmeasurable(ctx, tree, err); reason != "" {
		st.noteUnknown(processFigures, reason)
		return st.lacks(s, processFigures, reason)
	}
	cpu, memory := []record.Metric{record.ServiceCPU}, []record.Metric{record.ServiceMemory}
	if !first.MemoryKnown {
		const reason = "the system does not say which pages the service's processes share"
		st.noteUnknown(memory, reason)
		if err := st.lacks(s, memory, reason); err != nil {
			return err
		}
	}
	if tree.DiscardsChildren() {
		if err := st.lacks(s, cpu, discardedChildren); err != nil {
			return err
		}
	}

	st.probes = append(st.probes, treeProbe(tree, o.pid))
	o.restartWatchers = append(o.restartWatchers, func() (done func()) {
		_, _ = tree.Read(o.pid()) // to keep the time that it used since the last interval
		return func() {}
	})
	st.finalChecks = append(st.finalChecks, func() error {
		if tree.DiscardsChildren() {
			return st.retract(s, cpu, discardedChildren)
		}
		return nil
	})
	return nil
}

// unmeasurable says why a tree's figures would not be the service's, if so.
func (o *ownService) unmeasurable(ctx context.Context, tree *proctree.Tree, readErr error) (reason string) {
	programs := append(tree.Names(), o.command[0])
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

func treeProbe(tree *proctree.Tree, root func() int) probe {
	return probe{cpu: record.ServiceCPU, read: func(context.Context) servers.Stats {
		usage, err := tree.Read(root())
		if err != nil {
			return servers.Stats{}
		}
		stats := servers.Stats{CPU: knownCPU(usage.CPU), Breaks: map[record.Metric]int{record.ServiceCPU: usage.CPUBreaks}}
		if usage.MemoryKnown {
			stats.Gauges = map[record.Metric]float64{record.ServiceMemory: float64(usage.Memory)}
		}
		return stats
	}}
}
