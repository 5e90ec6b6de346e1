package servers

import (
	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// Abilities says which faults servers of these modes allow. A mode of "" is
// no server. The caller adds what the service can do.
func Abilities(redisMode string, s spec.Redis, dbMode string) chaos.Abilities {
	describe := func(mode string) chaos.Server {
		ours := mode == spec.Local || mode == spec.Docker || mode == spec.Embedded
		return chaos.Server{Proxied: ours || mode == spec.URL, Ours: ours, Embedded: mode == spec.Embedded}
	}
	can := chaos.Abilities{Redis: describe(redisMode), Database: describe(dbMode)}
	if can.Redis.Ours {
		can.Redis.Nodes, can.Redis.Sentinels = nodeNames(s), s.Topology == spec.Sentinel
		can.Redis.ShardReplicas = s.Replicas
	}
	if dbMode == spec.Embedded {
		can.Database.Proxied = false // SQLite is a file
	}
	return can
}

// NewTargets returns what faults need to act on these servers; either may be nil.
// The caller adds the service, seed and folder.
func NewTargets(r *Redis, db *Access) *chaos.Targets {
	targets := &chaos.Targets{}
	if r != nil {
		targets = r.proxies.Targets()
		targets.Sentinel, targets.Shards = r.sentinels, r.shards
	}
	if db != nil {
		targets.Database = db.node
	}
	return targets
}
