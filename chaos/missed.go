package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// A service that a fault does not reach looks just like one that withstands it.
// So a network fault counts only if its proxy is shown to be the service's way
// to the server. For the reference service that is so by construction. A user's
// service must be seen to read or write data through the proxy, under load.

// evidenceTimeout is how long after a fault a service has to show that it uses
// the proxy. One that was cut off from the start has had no chance before.
const evidenceTimeout = 5 * time.Second

// loadBegins discounts what the proxies carried while the service started up.
func (r *Targets) loadBegins() {
	for _, n := range append([]*Node{r.Database}, r.Redis...) {
		if n != nil && n.Proxy != nil && n.Proxy.usage != nil {
			n.Proxy.usage.forget()
		}
	}
}

// awaitEvidence gives a user's service time to use the proxy of a lifted fault,
// if it has not been seen to yet.
func (s scene) awaitEvidence(ctx context.Context) {
	if s.traits().needs != needsProxy {
		return
	}
	nodes, err := s.everyNode()
	if err != nil || nodes[0].Proxy.usage == nil {
		return
	}
	select {
	case <-nodes[0].Proxy.usage.whenWorked():
	case <-time.After(evidenceTimeout):
	case <-ctx.Done():
	}
}

// missed reports a fault that cannot have touched the service.
func (s scene) missed() error {
	if s.Expire != nil {
		return s.Expire.missed()
	}
	if s.traits().needs != needsProxy {
		return nil
	}
	nodes, err := s.everyNode()
	if err != nil {
		return err
	}
	if proxy := nodes[0].Proxy; proxy.usage != nil {
		return proxy.unused()
	}
	// A cache that spares the database every query has truly withstood its outage.
	if s.onDatabase() || slices.ContainsFunc(nodes, func(n *Node) bool { return n.Proxy.Carried() }) {
		return nil
	}
	return fmt.Errorf("the proxy of Redis node %s carried no traffic, so the fault hit nothing", nodes[0].Name)
}

// unused says why the proxy is not shown to be the way to its server, or returns nil.
func (p *Proxy) unused() error {
	u := p.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	const wayRound = "use exec for this fault"
	var why string
	switch {
	case u.cluster:
		why = "leads to one node of a Redis Cluster, and clients reach the nodes directly, " +
			"so the fault missed some or all of the data; " + wayRound
	case u.hasWorked:
		return nil
	case u.sentinel:
		why = "leads to a Sentinel, and clients reach the primary directly, so the fault hit no data; " + wayRound
	case !p.Carried():
		why = "carried no traffic, so the fault hit nothing; is the service pointed at it?"
	case len(u.ticks) > 0:
		why = "carried only traffic that it cannot read, such as TLS, or that is named like a health check, " +
			"and too little to tell from health checks, " +
			"so the fault may have hit nothing; it needs about 3 requests a second"
	case p.database:
		why = "carried no query on a table under load, so the fault hit nothing; " +
			"is the service pointed at it, and does any traffic miss the cache?"
	default:
		why = "carried no command on a key under load, so the fault hit nothing; " +
			"is the service's cache pointed at it, and did load reach it before the fault?"
	}
	return fmt.Errorf("the proxy at %s %s", p.Addr(), why)
}
