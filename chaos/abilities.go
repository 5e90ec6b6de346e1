package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/units"
)

// Abilities says what a run's servers and service can have done to them.
type Abilities struct {
	Redis, Database Server
	OtherProxies    []string // the names of the plain TCP proxies
	Expire          bool     // the service's keys may be expired
	ExpireHottest   bool     // so may the hottest that the wire has shown, though the scenario cannot name them
	NumericIDs      bool     // its keys are named by product number; see ProductIDs
	Restart         bool     // it can be restarted
	Messages        bool     // its instances may send each other messages
	Mitigations     []string // that it can enable
}

// A Server describes Redis or the database. The zero value is no server.
type Server struct {
	Proxied       bool     // it is reached through our proxies
	Ours          bool     // the run starts it, so it may be harmed
	Embedded      bool     // it is an imitation inside this process
	Sentinels     bool     // it has a replica, and Sentinels to promote it
	CPULimited    bool     // it is held to an allowance of processor time
	ShardReplicas bool     // it is a Cluster with a replica of each shard
	Nodes         []string // what `node` may name
}

// CheckSupported says why the step cannot be played with these abilities, or
// returns nil. It needs no running server.
func (s Step) CheckSupported(can Abilities) error {
	if err := s.Check(); err != nil {
		return err
	}
	server, name, flag := can.Redis, "Redis", "redis"
	if s.OnDatabase() {
		server, name, flag = can.Database, "database", "db"
	}
	var err error
	if s.onRedis() || s.OnDatabase() {
		err = server.checkSupports(s, name, flag)
	} else if !slices.Contains(can.OtherProxies, s.Proxy) {
		err = units.Unknown("proxy", s.Proxy, can.proxyNames())
	}
	if supportedBy := s.traits().supportedBy; err == nil && supportedBy != nil {
		err = supportedBy(can)
	}
	if err != nil {
		return fmt.Errorf("%s at %s: %w", s.Kind(), s.At, err)
	}
	return nil
}

func (can Abilities) proxyNames() (names []string) {
	if can.Redis.Proxied {
		names = append(names, redisProxy)
	}
	if can.Database.Proxied {
		names = append(names, databaseProxy)
	}
	return append(names, can.OtherProxies...)
}

// checkSupports is given the server's name and the flag that chooses it, for its messages.
func (s Server) checkSupports(step Step, name, flag string) error {
	t := step.traits()
	needsData := t.needs != needsProxy && !t.onSentinels
	switch {
	case t.needs == needsNothing:
		return nil
	case s.Embedded && (t.needs > needsOwnership || !s.Proxied):
		return fmt.Errorf("the embedded %s cannot do this; "+
			"use --%s local (`make servers` installs it) or --%[2]s docker", name, flag)
	case t.needs == needsProxy && !s.Proxied:
		return fmt.Errorf("there is no proxy in front of the %s server; add one under `proxies`", name)
	case t.needs > needsProxy && !s.Ours && step.onRedis():
		return errors.New("cachedrill does this only to a Redis server that it started, as it does when " +
			"proxies.redis has no upstream; on yours, use a network fault or exec")
	case t.needs > needsProxy && !s.Ours:
		return fmt.Errorf("cachedrill does this only to a %s server that it started; "+
			"on yours, use a network fault or exec", name)
	case t.needs == needsReplica && !s.Sentinels && !s.ShardReplicas:
		return errors.New("there is no replica to promote; set redis.topology to sentinel, or to cluster with replicas")
	case step.Node == "":
		return nil
	case len(s.Nodes) == 0:
		return errors.New("only a Redis that cachedrill started has named nodes")
	case !slices.Contains(s.Nodes, step.Node):
		return fmt.Errorf("there is no node %q; this topology has %s", step.Node, strings.Join(s.Nodes, ", "))
	case needsData && strings.HasPrefix(step.Node, "sentinel-"):
		return fmt.Errorf("%s holds no data", step.Node)
	}
	return nil
}
