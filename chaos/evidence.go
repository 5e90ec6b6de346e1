package chaos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/chaos/usage"
)

// A service that a fault does not reach looks just like one that withstands it.
// So a fault on a server counts only if its proxy is shown to be the service's way
// to that server. For the reference service that is so by construction. A user's
// service must be seen to read or write data through the proxy, under load.
// With a Sentinel or a Cluster it must also keep to the proxies; see bypass.go.

const (
	// evidenceTimeout is how long after a fault a service has to show that it uses
	// the proxy. One that was cut off from the start has had no chance before.
	evidenceTimeout = 5 * time.Second
	evidencePeriod  = 10 * time.Millisecond
)

// Worked reports whether a user's service has been seen to read or write data through
// the node's proxy. Once the load has begun, what it did while starting up is left out.
func (n *Node) Worked() bool { return n.usage != nil && n.usage.Summary().Work }

// forgetStartupTraffic discounts what the proxies carried while the service started up.
func (t *Targets) forgetStartupTraffic() {
	for _, n := range slices.Concat([]*Node{t.Database}, t.RedisNodes(), t.Others) {
		if n != nil && n.usage != nil {
			n.usage.ForgetRequests()
		}
	}
	if t.RedisProxies != nil {
		t.RedisProxies.lookups.ForgetRequests()
	}
}

// watchedNodes returns the nodes whose traffic can show that the fault reached a user's
// service. It returns none for the reference service, or for a fault on no server.
func (fc faultContext) watchedNodes() []*Node {
	needs := fc.traits().needs
	if needs > needsProxy {
		fc.Node = "" // the death of a replica or a Sentinel is a fair test, though no client talks to it
	}
	nodes, err := fc.nodes()
	if needs == needsNothing || err != nil || nodes[0].usage == nil {
		return nil
	}
	return nodes
}

// awaitEvidence gives a user's service time to use the proxy of an undone fault,
// if it has not been seen to yet.
func (fc faultContext) awaitEvidence(ctx context.Context) {
	awaitCondition(ctx, func() bool { return fc.watchedNodes() == nil || fc.checkUsed() == nil })
}

// awaitCondition reports whether holds became true within evidenceTimeout, and before ctx ended.
func awaitCondition(ctx context.Context, holds func() bool) bool {
	deadline := time.Now().Add(evidenceTimeout)
	for !holds() {
		if time.Now().After(deadline) || !sleepUntil(ctx, time.Now().Add(evidencePeriod)) {
			return false
		}
	}
	return true
}

// checkHit reports a fault that cannot have touched the service.
func (fc faultContext) checkHit() error {
	if fc.watchedNodes() != nil {
		return fc.checkUsed()
	}
	if t := fc.traits(); t.needs != needsProxy {
		return t.missed
	}
	nodes, err := fc.nodes()
	if err != nil {
		return err
	}
	// A cache that spares the database every query has truly withstood its outage.
	if fc.OnDatabase() || countCarriers(nodes) > 0 {
		return nil
	}
	return fmt.Errorf("the proxy of Redis node %s carried no traffic, so the fault hit nothing", nodes[0].Name)
}

func countCarriers(nodes []*Node) (count int) {
	for _, n := range nodes {
		if n.Proxy.Carried() {
			count++
		}
	}
	return count
}

// summarize adds up what the traffic of some nodes has shown.
func summarize(nodes []*Node) (all usage.Summary) {
	for _, n := range nodes {
		seen := n.usage.Summary()
		all.Work, all.Uncertain = all.Work || seen.Work, all.Uncertain || seen.Uncertain
		all.Sentinel, all.Cluster = all.Sentinel || seen.Sentinel, all.Cluster || seen.Cluster
		all.Redirected = all.Redirected || seen.Redirected
	}
	return all
}

// checkUsed says why the watched nodes' proxies are not shown to be the way to their server, or returns nil.
func (fc faultContext) checkUsed() error {
	nodes := fc.watchedNodes()
	seen := summarize(nodes)
	aimedAtSentinel := fc.Node != "" && fc.traits().needs == needsProxy && seen.Sentinel
	const advice = "give the service only this address, with no TLS or address mapping of its own"
	var why string
	switch {
	case fc.onRedis() && fc.targets.reachesShardsDirectly():
		why = "leads to one node of a Redis Cluster, and the service does not reach the others through proxies, " +
			"so the fault missed some or all of the data; " + advice
	case seen.Work && fc.hitsIdleShard():
		why = "leads to a Redis Cluster, but the service used no key on the shard that was hit; name another as `node`"
	case seen.Work, aimedAtSentinel:
		return nil
	case seen.Sentinel:
		why = "leads to a Sentinel, but no command on a key followed under load, so the fault hit no data; " + advice
	case seen.Cluster:
		why = "leads to a Redis Cluster, but no command on a key followed under load, so the fault hit no data; " + advice
	case countCarriers(nodes) == 0:
		why = "carried no traffic, so the fault hit nothing; is the service pointed at it?"
	case seen.Uncertain:
		why = "carried only traffic that it cannot read, such as TLS, or that is named like a health check, " +
			"and too little to tell from health checks, " +
			"so the fault may have hit nothing; it needs about 3 requests a second"
	case fc.OnDatabase():
		why = "carried no query on a table under load, so the fault hit nothing; " +
			"is the service pointed at it, and does any traffic miss the cache?"
	case !fc.onRedis():
		why = "carried no traffic under load, so the fault hit nothing; does the load make the service call it?"
	default:
		why = "carried no command on a key under load, so the fault hit nothing; " +
			"is the service's cache pointed at it, and did load reach it before the fault?"
	}
	return fmt.Errorf("the proxy at %s %s", entryAmong(nodes).Proxy.Addr(), why)
}

// hitsIdleShard reports whether a server fault is aimed at a shard that has none of the service's keys,
// as when they all share a hash tag. The shard's replica may have taken its work over.
func (fc faultContext) hitsIdleShard() bool {
	if fc.traits().needs <= needsProxy || !fc.onRedis() || fc.Flush != nil && fc.Node == "" {
		return false
	}
	hit := cmp.Or(fc.Node, fc.targets.Redis[0].Name)
	number, isShard := strings.CutPrefix(hit, "shard-")
	return isShard && !slices.ContainsFunc(fc.targets.Redis, func(n *Node) bool {
		return (n.Name == hit || n.Name == "replica-"+number) && n.Worked()
	})
}

// entryAmong returns the node whose address the scenario gives, or else the first.
func entryAmong(nodes []*Node) *Node {
	return nodes[max(0, slices.IndexFunc(nodes, (*Node).IsEntry))]
}
