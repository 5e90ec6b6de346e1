package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// A Node is one server and the proxy in front of it.
type Node struct {
	Name  string
	Proxy *proxy.Proxy
	// RedisFaults alters the commands that pass the proxy. It is nil if the proxy does not read them.
	RedisFaults *resp.Faults
	// These are set only for a server that the run started.
	Process   Process
	MaxMemory int64    // as configured; 0 is no limit
	CPU       CPULimit // of the database alone

	usage     *usage.Tracker // nil unless the clients are a user's service
	isEntry   bool           // see IsEntry
	isRefused bool           // see RedisProxyConfig.RefuseNewNodes
	foundDead atomic.Bool    // see RedisProxies.refuseWhileDead

	// Steps overlap, so none acts on the process itself. Each changes the desired
	// state, and reconcile then brings the actual state into line.
	mu sync.Mutex
	// The desired state: the steps in force.
	kills, freezes int
	memoryLimits   []int64
	cpuShares      []float64
	// The actual state.
	frozen, memoryLimited, cpuSqueezed bool
	reopenProxy                        func() error // set while the process is dead
}

// IsEntry reports whether the scenario gives the address of the node's proxy to a user's service.
func (n *Node) IsEntry() bool { return n.isEntry }

// A Process is a server that can be killed and started again.
type Process interface {
	// Kill ends it with no warning, and returns when it is gone.
	Kill(ctx context.Context) error
	// Start returns when it answers at its old address.
	Start(ctx context.Context) error
	// Freeze stops it, or lets it go on.
	Freeze(ctx context.Context, frozen bool) error
}

// changeState applies add to the desired state, and returns an undoFunc that applies remove.
func (n *Node) changeState(ctx context.Context, add, remove func()) (undoFunc, error) {
	change := func(ctx context.Context, edit func()) error {
		// A change is never left half made because the run ended.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), faultTimeout)
		defer cancel()
		n.mu.Lock()
		defer n.mu.Unlock()
		edit()
		return n.reconcile(ctx)
	}
	return func(ctx context.Context) error { return change(ctx, remove) }, change(ctx, add)
}

// reconcile brings the process into the desired state. A kill outranks a freeze,
// and limits can be set only while the process runs.
func (n *Node) reconcile(ctx context.Context) error {
	dead := n.reopenProxy != nil
	switch {
	case n.kills > 0 && dead:
		return nil
	case n.kills > 0:
		n.reopenProxy = n.Proxy.Cut() // a dead server refuses connections, so its proxy must too
		n.frozen = false
		return n.Process.Kill(ctx)
	case dead:
		err := errors.Join(n.Process.Start(ctx), n.reopenProxy())
		n.reopenProxy = nil
		if err != nil {
			return err
		}
	case n.frozen && n.freezes > 0:
		return nil
	case n.frozen:
		if err := n.Process.Freeze(ctx, false); err != nil {
			return err
		}
		n.frozen = false
	}
	// The process runs now.
	if err := errors.Join(n.limitMemory(ctx), n.limitCPU(ctx)); err != nil || n.freezes == 0 {
		return err
	}
	n.frozen = true
	return n.Process.Freeze(ctx, true)
}

// limitMemory sets the lowest limit in force, or puts back the configured one.
func (n *Node) limitMemory(ctx context.Context) error {
	limit := n.MaxMemory
	if len(n.memoryLimits) > 0 {
		limit = slices.Min(n.memoryLimits)
	} else if !n.memoryLimited {
		return nil
	}
	if _, err := n.command(ctx, "CONFIG", "SET", "maxmemory", strconv.FormatInt(limit, 10)); err != nil {
		return fmt.Errorf("setting maxmemory on %s: %w", n.Name, err)
	}
	n.memoryLimited = len(n.memoryLimits) > 0
	return nil
}

// whileRunning calls do, and keeps other steps from stopping the process meanwhile. It fails if one has
// already: a command would then wait for the process, and the fault would not act when the record says.
func (n *Node) whileRunning(do func() error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.checkRunningLocked(); err != nil {
		return err
	}
	return do()
}

// checkRunning fails if a step has killed or frozen the process.
func (n *Node) checkRunning() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.checkRunningLocked()
}

func (n *Node) checkRunningLocked() error {
	if n.kills > 0 || n.freezes > 0 {
		return errors.New("another fault has killed or frozen it")
	}
	return nil
}

// command sends a command to a Redis node that the run started, past its proxy.
func (n *Node) command(ctx context.Context, words ...string) (string, error) {
	return resp.Do(ctx, n.Proxy.Upstream(), words...)
}
