package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// AltersCommands reports whether the fault needs a proxy that reads the Redis protocol.
func (s Step) AltersCommands() bool { return s.RedisMiss != nil || s.RedisError != nil }

// onlyHealthChecks says why some commands are no evidence of the service's work.
const onlyHealthChecks = "nothing but what looks like a health check, at under about 3 a second"

// A commandFault alters some of the commands through the proxies of Redis.
type commandFault struct {
	add     func(*resp.Faults) (undo func())
	altered *usage.Tracker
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
	undo, err := fc.onNodes(alteringWith(f.add))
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
		switch altered := f.altered.Summary(); {
		case altered.Work:
			return nil
		case altered.Uncertain:
			return missedError{errors.New("the fault altered " + onlyHealthChecks)}
		}
		return missedError{fmt.Errorf("%s, so the fault hit nothing", f.ifNone)}
	}, nil
}

// alteringWith returns what applies a fault to the commands of one node.
func alteringWith(add func(*resp.Faults) (undo func())) func(*Node) (undo func() error) {
	return func(n *Node) func() error {
		remove := add(n.RedisFaults)
		return func() error {
			remove()
			return nil
		}
	}
}

// A missedError from an undoFunc says that the fault was lifted, but had not touched the service.
type missedError struct{ error }
