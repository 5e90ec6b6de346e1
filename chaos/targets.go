package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Targets is everything that faults act on.
type Targets struct {
	Redis    []*Node   // the primary or first shard comes first
	Database *Node     // nil if there is nothing to act on
	Sentinel Sentinels // nil in other topologies
	Service  Service
	Seed     uint64 // of latency jitter
	Dir      string // where exec commands run
}

// Service is the service under test.
type Service interface {
	// Expire expires the keys of the listed IDs, or, if there are none, those
	// of IDs 1 to top.
	Expire(ctx context.Context, ids []string, top int64) error
	// Enable switches a mitigation on.
	Enable(ctx context.Context, name string) error
	// Restart stops the service for down, and returns when it serves again.
	// If ctx ends first it returns promptly.
	Restart(ctx context.Context, down time.Duration) error
}

// Sentinels are the watchers of a primary and its replica.
type Sentinels interface {
	// Primary names the node that is the primary now.
	Primary(ctx context.Context) (string, error)
	// Failover promotes the replica, and returns when that is announced.
	Failover(ctx context.Context) error
}

// A scene is a step and the rig it is played on.
type scene struct {
	Step
	rig  *Targets
	seed uint64
	end  time.Time // when it is to be lifted, if it has a `for`
}

// everyNode returns the named node, or all those of the server.
func (s scene) everyNode() ([]*Node, error) {
	nodes := s.rig.Redis
	if s.onDatabase() {
		if s.rig.Database == nil {
			return nil, errors.New("there is no database to act on")
		}
		return []*Node{s.rig.Database}, nil
	}
	if len(nodes) == 0 {
		return nil, errors.New("there is no Redis to act on")
	}
	if s.Node == "" {
		return nodes, nil
	}
	i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Name == s.Node })
	if i < 0 {
		return nil, fmt.Errorf("there is no node %q", s.Node)
	}
	return nodes[i : i+1], nil
}

// ownNode returns the named node, or else the current primary or first shard.
// It never returns a server that the run did not start.
func (s scene) ownNode(ctx context.Context) (*Node, error) {
	if s.Node == "" && !s.onDatabase() && s.rig.Sentinel != nil {
		var err error
		if s.Node, err = s.rig.Sentinel.Primary(ctx); err != nil {
			return nil, err
		}
	}
	nodes, err := s.everyNode()
	if err != nil {
		return nil, err
	}
	if nodes[0].Process == nil {
		return nil, errNotOurs
	}
	return nodes[0], nil
}

var errNotOurs = errors.New("cachedrill did not start this server")

// onProxies applies a network fault to each proxy that the step is aimed at.
func (s scene) onProxies(apply func(*Proxy) (undo func() error)) (lift, error) {
	nodes, err := s.everyNode()
	if err != nil {
		return nil, err
	}
	undo := make([]func() error, len(nodes))
	for i, n := range nodes {
		undo[i] = apply(n.Proxy)
	}
	return func(context.Context) error {
		var errs []error
		for _, u := range undo {
			errs = append(errs, u())
		}
		return errors.Join(errs...)
	}, nil
}
