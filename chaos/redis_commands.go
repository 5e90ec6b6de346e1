package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/chaos/resp"
)

// AltersCommands reports whether the fault needs a proxy that reads the Redis protocol.
func (s Step) AltersCommands() bool { return s.RedisMiss != nil || s.RedisError != nil }

// A commandFault alters some of the commands through the proxies of Redis.
type commandFault struct {
	add     func(*resp.Faults) (undo func())
	altered func() int64
	// ifNone says what it means that no command was altered.
	ifNone string
}

// apply returns an undoFunc that also reports a fault which did not act as it was meant to.
func (f commandFault) apply(fc faultContext) (undoFunc, error) {
	nodes, err := fc.nodes()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(nodes, func(n *Node) bool { return n.RedisFaults == nil }) {
		return nil, errors.New("the proxy of this Redis does not read commands")
	}
	undo, err := fc.onNodes(func(n *Node) func() error {
		remove := f.add(n.RedisFaults)
		return func() error {
			remove()
			return nil
		}
	})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		if err := undo(ctx); err != nil {
			return err
		}
		if keys := fc.targets.Keys; keys != nil && keys.Unreadable() != "" {
			return missedError{fmt.Errorf("the fault cannot alter traffic that %s", keys.Unreadable())}
		}
		if f.altered() == 0 {
			return missedError{fmt.Errorf("%s, so the fault hit nothing", f.ifNone)}
		}
		return nil
	}, nil
}

// A missedError from an undoFunc says that the fault was lifted, but had not touched the service.
type missedError struct{ error }
