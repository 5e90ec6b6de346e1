package chaos

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// maxRedisProxies bounds what a server's announcements can make us open.
const maxRedisProxies = 512

// RedisProxyConfig says how the proxies of one Redis work. With the zero value they are on
// free loopback ports, and read nothing.
type RedisProxyConfig struct {
	// Listen is the address of the entry, the node that clients are given. The other proxies
	// take free ports on its host.
	Listen string
	TLS    *tls.Config // if set, the proxies speak TLS to the nodes

	// Keys is set for a user's service. It is told what happens to each key on any node,
	// and faults then need evidence that the service uses the proxies.
	Keys     *keystats.Stats
	TTLScale float64

	RewriteAddresses bool // it may be a Sentinel or a Cluster
	AlterCommands    bool // a fault will alter commands
	// RefuseNewNodes keeps clients from any node that was not added beforehand, and makes their trying an Err.
	RefuseNewNodes bool
}

// RedisProxies keeps every node of one Redis behind a proxy.
//
// A Sentinel or a Cluster tells its clients where the nodes are, and a client that went there
// would escape every fault. So each address in such a reply is replaced by that of the node's
// proxy, which is started then if the node is new.
//
// Invariants:
//   - A node keeps one proxy, at one address, until Close.
//   - A fault on all nodes is in force on a new proxy before any client is told its address.
//   - If a node can get no proxy, clients are told its own address, and Err says so from then on.
//   - mu is held while calling a Proxy, and never while waiting for its connections, which
//     take mu to translate an address.
type RedisProxies struct {
	config RedisProxyConfig

	// What the traffic of all nodes has shown; see redis_evidence.go.
	lookups    *usage.Tracker
	scaledTTLs resp.ScaledTTLs

	closing  context.Context
	stop     context.CancelFunc
	watchers sync.WaitGroup // see refuseWhileDead

	mu        sync.Mutex
	nodes     []*Node
	byAddress map[string]*Node // by the canonical address of each node, and of each proxy
	inForce   []*standingFault
	announced bool     // a client has been told of a node
	cluster   []string // see ExpectCluster
	err       error
}

// A standingFault is a fault in force on all nodes, those to come included.
type standingFault struct {
	apply func(*Node) (undo func() error)
	undo  []func() error
}

// NewRedisProxies returns a set with no node yet.
func NewRedisProxies(config RedisProxyConfig) *RedisProxies {
	r := &RedisProxies{config: config, byAddress: map[string]*Node{}, lookups: usage.NewTracker()}
	r.scaledTTLs.Usage = usage.NewTracker()
	r.closing, r.stop = context.WithCancel(context.Background())
	return r
}

// Connect makes a user's server the entry. It fails if the server cannot be reached, or is not trusted.
func (r *RedisProxies) Connect(ctx context.Context, addr string) error {
	if err := r.Add(&Node{Name: redisProxy}, addr, true); err != nil {
		return err
	}
	if err := checkReachable(ctx, addr, r.config.TLS); err != nil {
		return fmt.Errorf("reaching proxies.redis.upstream: %w", err)
	}
	return nil
}

// Add puts the node at addr behind a proxy.
func (r *RedisProxies) Add(n *Node, addr string, isEntry bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.addLocked(n, addr, isEntry)
}

func (r *RedisProxies) addLocked(n *Node, addr string, isEntry bool) error {
	listener, err := r.listen(isEntry)
	if err != nil {
		return fmt.Errorf("starting the %s proxy: %w", n.Name, err)
	}
	config := proxy.Config{Name: n.Name, Upstream: addr, Dial: r.dialer(n), NewObserverAt: r.observers(n, addr)}
	n.Proxy, err = proxy.Serve(listener, config)
	if err != nil {
		return err
	}
	n.isEntry = isEntry
	r.nodes = append(r.nodes, n)
	r.byAddress[canonicalAddress(addr)] = n
	r.byAddress[canonicalAddress(n.Proxy.Addr())] = n // a server may be set up to announce its proxy
	for _, fault := range r.inForce {
		fault.undo = append(fault.undo, fault.apply(n))
	}
	return nil
}

func (r *RedisProxies) listen(isEntry bool) (listener net.Listener, err error) {
	if r.config.Listen != "" && isEntry {
		return net.Listen("tcp", proxy.WithHost(r.config.Listen))
	}
	host, _, _ := net.SplitHostPort(proxy.WithHost(r.config.Listen))
	const attempts = 20
	for range attempts {
		listener, err = proxy.ListenFree()
		if err != nil {
			return nil, err
		}
		port := portOf(listener.Addr().String())
		// The port of a proxy that is cut off, or of a dead node, only looks free.
		isTaken := slices.ContainsFunc(r.nodes, func(n *Node) bool {
			return portOf(n.Proxy.Addr()) == port || portOf(n.Proxy.Upstream()) == port
		})
		if !isTaken && host == "127.0.0.1" {
			return listener, nil
		}
		listener.Close()
		if isTaken {
			continue
		}
		listener, err = net.Listen("tcp", net.JoinHostPort(host, port))
		if err == nil {
			return listener, nil
		}
	}
	return nil, errors.Join(errors.New("no free port was found"), err)
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// observers returns what makes the observer of each connection to a node, or nil if none is needed.
func (r *RedisProxies) observers(n *Node, addr string) func(local net.Addr) proxy.Observer {
	if r.config.Keys == nil && !r.config.RewriteAddresses && !r.config.AlterCommands {
		return nil
	}
	if r.config.Keys != nil {
		n.usage = usage.NewTracker()
	}
	n.RedisFaults = new(resp.Faults)
	return func(local net.Addr) proxy.Observer {
		config := resp.Config{Faults: n.RedisFaults, TTLScale: r.config.TTLScale, ScaledTTLs: &r.scaledTTLs}
		if r.config.Keys != nil {
			config.Keys, config.Usage, config.Lookups = r.config.Keys, n.usage, r.lookups
			config.MayBeSentinel = func() bool { return r.mayBeSentinel(n) }
		}
		if r.config.RewriteAddresses {
			config.Addresses = func(announced string) string { return r.translate(announced, addr, local) }
		}
		return config.NewObserver()
	}
}

func (r *RedisProxies) failLocked(err error) {
	if r.err == nil {
		r.err = err
	}
}

// applyToAll applies a fault to every node, and to each that is found before it is undone.
func (r *RedisProxies) applyToAll(apply func(*Node) (undo func() error)) (undo func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fault := &standingFault{apply: apply}
	for _, n := range r.nodes {
		fault.undo = append(fault.undo, apply(n))
	}
	r.inForce = append(r.inForce, fault)
	return func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.inForce = slices.DeleteFunc(r.inForce, func(other *standingFault) bool { return other == fault })
		return undoAll(fault.undo)
	}
}

// Alter adds a fault to the commands of every node, and of each that is found before it is undone.
func (r *RedisProxies) Alter(add func(*resp.Faults) (undo func())) (undo func()) {
	undoAll := r.applyToAll(alteringWith(add))
	return func() { _ = undoAll() } // removing such a fault cannot fail
}

// Nodes lists the nodes that are known now, in the order in which they were added.
func (r *RedisProxies) Nodes() []*Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.nodes)
}

// AddrFor returns the address of the proxy of the node at addr, or "" if it has none.
func (r *RedisProxies) AddrFor(addr string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.byAddress[canonicalAddress(addr)]; n != nil {
		return n.Proxy.Addr()
	}
	return ""
}

// Targets returns Targets that hold this Redis alone.
func (r *RedisProxies) Targets() *Targets {
	return &Targets{Redis: r.Nodes(), RedisProxies: r, Keys: r.config.Keys}
}

// Err reports a node that clients could not be led to through a proxy.
func (r *RedisProxies) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Close stops every proxy.
func (r *RedisProxies) Close() error {
	r.stop() // first, so that no node is added after Nodes has returned
	var errs []error
	for _, n := range r.Nodes() {
		errs = append(errs, n.Proxy.Close())
	}
	r.watchers.Wait()
	return errors.Join(errs...)
}
