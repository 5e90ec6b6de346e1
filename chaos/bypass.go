package chaos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A client of the user's own Sentinel or Cluster may know a second way in, such as another seed
// in its settings. It then works through the proxies until a fault begins, asks that seed, and
// is told the nodes' real addresses. Work before the fault proves nothing about such a client.
//
// So while a network fault is in force, the service's sockets are searched for a connection to a
// node. Where they cannot be seen, lookups must pass the proxies as the fault ends, or soon
// after: a client that has found the real addresses has no reason to come back.
//
// A Redis that we started needs neither check, since nobody else knows its addresses.

// bypassPeriod is how often the service is looked at during a fault.
const bypassPeriod = 500 * time.Millisecond

// ExpectCluster says that the entry is one of the nodes of a Cluster, which are at addrs.
func (r *RedisProxies) ExpectCluster(addrs []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cluster = addrs
}

// reachesShardsDirectly reports whether a user's service has shown that it does not take a
// Cluster's addresses from us: it was never told any, or it followed no redirect.
func (t *Targets) reachesShardsDirectly() bool {
	nodes := t.RedisNodes()
	if summarize(nodes).Redirected && countCarriers(nodes) < 2 {
		return true
	}
	r := t.RedisProxies
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.cluster) > 1 && !r.announced && countCarriers(nodes) > 0
}

// nodeAt returns the address of a node that is among some ip:port pairs, or "".
func (r *RedisProxies) nodeAt(ctx context.Context, peers []string) string {
	r.mu.Lock()
	addrs := slices.Clone(r.cluster)
	for _, n := range r.nodes {
		addrs = append(addrs, n.Proxy.Upstream())
	}
	r.mu.Unlock()
	for _, addr := range addrs {
		host, port, _ := net.SplitHostPort(addr)
		if !slices.ContainsFunc(peers, func(peer string) bool { return portOf(peer) == port }) {
			continue // spares a lookup
		}
		ips, _ := net.DefaultResolver.LookupHost(ctx, host) // the service could not reach an unknown host either
		for _, ip := range ips {
			if slices.Contains(peers, canonicalAddress(net.JoinHostPort(ip, port))) {
				return addr
			}
		}
	}
	return ""
}

// A bypassWatch looks at a user's service for the length of one fault.
type bypassWatch struct {
	targets *Targets

	sawSockets bool
	direct     string // a node that the service was connected to
	lookups    int64
	lookedUpAt time.Time // when lookups was last seen to grow
}

// watchForBypass is called once the fault is in force. Call stop before undoing it, and check after that.
func (fc faultContext) watchForBypass(ctx context.Context) (stop func(), check func() error) {
	nodes := fc.watchedNodes()
	if nodes == nil || !fc.onRedis() || fc.targets.RedisProxies == nil || nodes[0].Process != nil {
		return func() {}, func() error { return nil }
	}
	w := &bypassWatch{targets: fc.targets, lookups: fc.targets.lookups()}
	watching, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for sleepUntil(watching, time.Now().Add(bypassPeriod)) {
			w.look(watching)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	return stop, func() error { return w.check(ctx) }
}

// lookups counts those that Redis has answered through the proxies.
func (t *Targets) lookups() int64 {
	counts := t.Keys.Counts()
	return counts[record.RedisHits] + counts[record.RedisMisses]
}

func (w *bypassWatch) hasSeveralNodes() bool {
	seen := summarize(w.targets.RedisNodes())
	return seen.Sentinel || seen.Cluster
}

func (w *bypassWatch) look(ctx context.Context) {
	if !w.hasSeveralNodes() {
		return
	}
	w.countLookups()
	if w.targets.ServicePeers == nil || w.direct != "" {
		return
	}
	peers, err := w.targets.ServicePeers(ctx)
	if err == nil {
		w.sawSockets, w.direct = true, w.targets.RedisProxies.nodeAt(ctx, peers)
	}
}

func (w *bypassWatch) countLookups() {
	if now := w.targets.lookups(); now > w.lookups {
		w.lookups, w.lookedUpAt = now, time.Now()
	}
}

// check says why the service may have gone around the proxies, or returns nil.
func (w *bypassWatch) check(ctx context.Context) error {
	const advice = "give it proxies.redis.listen as its only seed or Sentinel"
	if !w.hasSeveralNodes() {
		return nil
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), evidenceTimeout)
	defer cancel()
	w.look(last)
	if w.direct != "" {
		return fmt.Errorf("the service was connected to the Redis node at %s, past its proxy, "+
			"so the fault missed some or all of the data; %s", w.direct, advice)
	}
	recently := time.Now().Add(-bypassPeriod)
	cameBack := func() bool {
		w.countLookups()
		return w.lookedUpAt.After(recently)
	}
	if w.sawSockets || awaitCondition(ctx, cameBack) {
		return nil
	}
	return errors.New("no lookup passed the Redis proxies as the fault ended, so the service may have gone around them; " +
		advice + ", and either end the fault before the run or start the service with target.command")
}
