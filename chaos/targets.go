package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/internal/secret"
)

// Targets are everything that faults act on.
type Targets struct {
	Redis      []*Node   // those known at the start, the primary or first shard first; see RedisNodes
	Database   *Node     // nil if there is nothing to act on
	Others     []*Node   // behind plain TCP proxies
	Sentinel   Sentinels // nil in other topologies
	Shards     Shards    // nil unless it is a Cluster with replicas
	Service    Service
	KeyExpirer KeyExpirer // nil unless it is a user's service
	Messenger  Messenger  // nil unless it is the reference service
	Seed       uint64     // of latency jitter
	Dir        string     // where exec commands run

	// What the proxies read on the wire. Each is nil unless a user's service reaches that server through one.
	Keys       *keystats.Stats
	Statements *sqlstats.Stats

	// RedisProxies holds the nodes in Redis, and finds more. If it is nil, there are no more.
	RedisProxies *RedisProxies
	// ServicePeers lists the ip:port at the far end of each of the service's connections.
	// It is nil unless the run started a user's service.
	ServicePeers func(context.Context) ([]string, error)

	messageLosses messageLosses
}

// RedisNodes lists every Redis node that has a proxy now.
func (t *Targets) RedisNodes() []*Node {
	if t.RedisProxies == nil {
		return t.Redis
	}
	return t.RedisProxies.Nodes()
}

// Service is the service under test.
type Service interface {
	// Expire expires the listed keys.
	Expire(ctx context.Context, keys []string) error
	// Enable switches a mitigation on.
	Enable(ctx context.Context, name string) error
	// Restart stops the service for down, and returns when it serves again.
	// If ctx ends first it returns promptly.
	Restart(ctx context.Context, down time.Duration) error
}

// Sentinels are the Redis Sentinels of a primary and its replica.
type Sentinels interface {
	// Primary names the node that is the primary now.
	Primary(ctx context.Context) (string, error)
	// Failover promotes the replica, and returns when that is announced.
	Failover(ctx context.Context) error
}

// Shards are those of a Redis Cluster, each a primary and its replica.
type Shards interface {
	// Primaries names the node that is each shard's primary now.
	Primaries(ctx context.Context) ([]string, error)
	// Failover promotes the first shard's replica, and returns when it has taken over.
	Failover(ctx context.Context) error
}

// primaries names the Redis nodes that take writes now, beginning with the first shard's.
func (t *Targets) primaries(ctx context.Context) (names []string, err error) {
	switch {
	case t.Shards != nil:
		return t.Shards.Primaries(ctx)
	case t.Sentinel != nil:
		primary, err := t.Sentinel.Primary(ctx)
		return []string{primary}, err
	case len(t.Redis) == 0:
		return nil, errNoRedis
	}
	for _, n := range t.Redis {
		names = append(names, n.Name)
	}
	return names, nil
}

// A faultContext is a step and all that its fault may use.
type faultContext struct {
	Step
	targets  *Targets
	seed     uint64              // different for each step
	end      time.Time           // when it is to be undone, if it has a `for`
	output   secret.OutputFilter // for what a failed command printed
	restarts *restarts           // shared by the timeline's steps

	// finalLabel is set by a fault that learns what it did only by doing it. It replaces the step's label.
	finalLabel *atomic.Pointer[string]
}

// nodes returns the named node, or all those of the server.
func (fc faultContext) nodes() ([]*Node, error) {
	if fc.OnDatabase() {
		if fc.targets.Database == nil {
			return nil, errors.New("there is no database to act on")
		}
		return []*Node{fc.targets.Database}, nil
	}
	if !fc.onRedis() {
		return findNode(fc.targets.Others, fc.Proxy)
	}
	nodes := fc.targets.RedisNodes()
	if len(nodes) == 0 {
		return nil, errNoRedis
	}
	if fc.Node == "" {
		return nodes, nil
	}
	return findNode(nodes, fc.Node)
}

// findNode returns a list of the one node with a name.
func findNode(nodes []*Node, name string) ([]*Node, error) {
	i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no node %q", name)
	}
	return nodes[i : i+1], nil
}

// ownNode returns the named node, or else the current primary, of the first shard if there are several.
// It never returns a server that the run did not start.
func (fc faultContext) ownNode(ctx context.Context) (*Node, error) {
	if fc.Node == "" && !fc.OnDatabase() {
		primaries, err := fc.targets.primaries(ctx)
		if err != nil {
			return nil, err
		}
		fc.Node = primaries[0]
	}
	nodes, err := fc.nodes()
	if err != nil {
		return nil, err
	}
	if nodes[0].Process == nil {
		return nil, errNotOurs
	}
	return nodes[0], nil
}

var (
	errNoRedis = errors.New("there is no Redis to act on")
	errNotOurs = errors.New("cachedrill did not start this server")
)

// onProxies applies a network fault to each proxy that the step is aimed at.
func (fc faultContext) onProxies(apply func(*proxy.Proxy) (undo func() error)) (undoFunc, error) {
	return fc.onNodes(func(n *Node) func() error { return apply(n.Proxy) })
}

// onNodes applies a fault to each node that the step is aimed at. If that is all of
// Redis, it also applies it to each node that is found before it is undone.
func (fc faultContext) onNodes(apply func(*Node) (undo func() error)) (undoFunc, error) {
	nodes, err := fc.nodes()
	if err != nil {
		return nil, err
	}
	var undo []func() error
	if all := fc.targets.RedisProxies; all != nil && fc.onRedis() && fc.Node == "" {
		undo = append(undo, all.applyToAll(apply))
	} else {
		for _, n := range nodes {
			undo = append(undo, apply(n))
		}
	}
	return func(context.Context) error { return undoAll(undo) }, nil
}

func undoAll(undo []func() error) error {
	var errs []error
	for _, u := range undo {
		errs = append(errs, u())
	}
	return errors.Join(errs...)
}
