package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A Node is one server and the proxy in front of it.
type Node struct {
	Name  string
	Proxy *Proxy
	// The rest is set only for a server that the run started.
	Process   Process
	Client    *redis.Client // bypasses the proxy; nil for the database
	MaxMemory int64         // as configured; 0 is no limit

	// Steps overlap, so each states a demand and the node follows them all.
	mu       sync.Mutex
	kills    int
	freezes  int
	squeezes []int64
	frozen   bool
	squeezed bool
	reopen   func() error // of the proxy; set while the process is dead
}

// A Process is a server that can be killed and started again.
type Process interface {
	// Kill ends it with no warning, and returns when it is gone.
	Kill(ctx context.Context) error
	// Start returns when it answers at its old address.
	Start(ctx context.Context) error
	// Freeze stops it, or lets it go on.
	Freeze(ctx context.Context, frozen bool) error
}

// demand makes a change to what is asked of the node, and returns its undoing.
func (n *Node) demand(ctx context.Context, add, remove func()) (lift, error) {
	change := func(ctx context.Context, edit func()) error {
		// A change is never left half made because the run ended.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		n.mu.Lock()
		defer n.mu.Unlock()
		edit()
		return n.follow(ctx)
	}
	return func(ctx context.Context) error { return change(ctx, remove) }, change(ctx, add)
}

// follow brings the process into the state that the demands add up to.
func (n *Node) follow(ctx context.Context) error {
	dead := n.reopen != nil
	if n.kills > 0 {
		if dead {
			return nil
		}
		// A dead server refuses connections, so its proxy must too.
		n.reopen, n.frozen = n.Proxy.cut(), false
		return n.Process.Kill(ctx)
	}
	if dead {
		err := errors.Join(n.Process.Start(ctx), n.reopen())
		if n.reopen = nil; err != nil {
			return err
		}
	}
	if n.frozen && n.freezes == 0 {
		if err := n.Process.Freeze(ctx, false); err != nil {
			return err
		}
		n.frozen = false
	}
	if n.frozen {
		return nil
	}
	if err := n.limitMemory(ctx); err != nil || n.freezes == 0 {
		return err
	}
	n.frozen = true
	return n.Process.Freeze(ctx, true)
}

func (n *Node) limitMemory(ctx context.Context) error {
	limit := n.MaxMemory
	if len(n.squeezes) > 0 {
		limit = slices.Min(n.squeezes)
	} else if !n.squeezed {
		return nil
	}
	if err := n.Client.ConfigSet(ctx, "maxmemory", strconv.FormatInt(limit, 10)).Err(); err != nil {
		return fmt.Errorf("setting maxmemory on %s: %w", n.Name, err)
	}
	n.squeezed = len(n.squeezes) > 0
	return nil
}
