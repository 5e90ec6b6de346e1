package resp

import (
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// Config says what a proxy does with the Redis traffic through it. Every field is optional.
type Config struct {
	Keys    *keystats.Stats // is told what happens to each key
	Usage   *usage.Tracker  // is told whether the traffic is work or only health checks
	Lookups *usage.Tracker  // is told the same of the lookups alone
	Faults  *Faults         // those that alter commands; one for each proxy
	// TTLScale multiplies the TTLs that the service writes. 0 and 1 leave them alone.
	TTLScale   float64
	ScaledTTLs *ScaledTTLs
	// Addresses is given each host:port that a Sentinel or a Cluster announces, and returns
	// the one that the client is told in its place.
	Addresses func(announced string) string
	// MayBeSentinel is asked before a Pub/Sub message is taken for a Sentinel's event, whose addresses are
	// rewritten. On any other server it is the service's own data, whatever it looks like. Nil means yes.
	MayBeSentinel func() bool
}

// NewObserver returns the observer of one connection. It is for proxy.Config.
func (c Config) NewObserver() proxy.Observer {
	o := &observer{Config: c, began: time.Now(), batch: keystats.Batch{Connection: connections.Add(1)}}
	if c.Keys != nil {
		o.report = c.Keys.Observe
		c.Keys.AddConn(o)
	}
	return o
}
