package chaos

import "errors"

// CheckLookups fails if every lookup so far may have been a health check's. A service whose cache
// is elsewhere, or is read by scripts, would otherwise be given its health check's hit ratio.
func (r *RedisProxies) CheckLookups() error {
	if seen := r.lookups.Summary(); seen.Uncertain && !seen.Work {
		return errors.New("the lookups through proxies.redis were " + onlyHealthChecks)
	}
	return nil
}

// ScaledTTLs counts the TTLs that ttl_scale has changed. It fails if the run cannot have tested them.
func (r *RedisProxies) ScaledTTLs() (int64, error) {
	seen := r.scaledTTLs.Usage.Summary()
	switch unreadable := r.config.Keys.Unreadable(); {
	case unreadable != "":
		return 0, errors.New("ttl_scale may have missed some TTLs: the traffic to Redis " + unreadable)
	case seen.Work:
		return r.scaledTTLs.Count.Load(), nil
	case seen.Uncertain:
		return 0, errors.New("ttl_scale changed the TTLs of " + onlyHealthChecks)
	}
	return 0, errors.New("ttl_scale changed no TTL; does the service write any through proxies.redis?")
}

// mayBeSentinel is false for a node that holds data, and for all until one has answered as a Sentinel.
// The node need not have: a client may ask one Sentinel for the primary, and listen to them all.
func (r *RedisProxies) mayBeSentinel(n *Node) bool {
	return !n.Worked() && summarize(r.Nodes()).Sentinel
}
