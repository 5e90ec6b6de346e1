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

// forgetStartupTraffic discounts what the proxies carried while the service started up.
func (t *Targets) forgetStartupTraffic() {
	for _, n := range append([]*Node{t.Database}, t.Redis...) {
		if n != nil && n.usage != nil {
			n.usage.ForgetRequests()
		}
	}
}

// awaitEvidence gives a user's service time to use the proxy of an undone fault,
// if it has not been seen to yet.
func (fc faultContext) awaitEvidence(ctx context.Context) {
	if fc.traits().needs != needsProxy {
		return
	}
	nodes, err := fc.nodes()
	if err != nil || nodes[0].usage == nil {
		return
	}
	select {
	case <-nodes[0].usage.Worked():
	case <-time.After(evidenceTimeout):
	case <-ctx.Done():
	}
}

// checkHit reports a fault that cannot have touched the service.
func (fc faultContext) checkHit() error {
	if t := fc.traits(); t.needs != needsProxy {
		return t.missed
	}
	nodes, err := fc.nodes()
	if err != nil {
		return err
	}
	if nodes[0].usage != nil {
		return nodes[0].checkUsed(fc.OnDatabase())
	}
	// A cache that spares the database every query has truly withstood its outage.
	if fc.OnDatabase() || slices.ContainsFunc(nodes, func(n *Node) bool { return n.Proxy.Carried() }) {
		return nil
	}
	return fmt.Errorf("the proxy of Redis node %s carried no traffic, so the fault hit nothing", nodes[0].Name)
}

// checkUsed says why the proxy is not shown to be the way to its server, or returns nil.
func (n *Node) checkUsed(isDatabase bool) error {
	seen := n.usage.Summary()
	const workaround = "use exec for this fault"
	var why string
	switch {
	case seen.Cluster:
		why = "leads to one node of a Redis Cluster, and clients reach the nodes directly, " +
			"so the fault missed some or all of the data; " + workaround
	case seen.Work:
		return nil
	case seen.Sentinel:
		why = "leads to a Sentinel, and clients reach the primary directly, so the fault hit no data; " + workaround
	case !n.Proxy.Carried():
		why = "carried no traffic, so the fault hit nothing; is the service pointed at it?"
	case seen.Uncertain:
		why = "carried only traffic that it cannot read, such as TLS, or that is named like a health check, " +
			"and too little to tell from health checks, " +
			"so the fault may have hit nothing; it needs about 3 requests a second"
	case isDatabase:
		why = "carried no query on a table under load, so the fault hit nothing; " +
			"is the service pointed at it, and does any traffic miss the cache?"
	default:
		why = "carried no command on a key under load, so the fault hit nothing; " +
			"is the service's cache pointed at it, and did load reach it before the fault?"
	}
	return fmt.Errorf("the proxy at %s %s", n.Proxy.Addr(), why)
}
