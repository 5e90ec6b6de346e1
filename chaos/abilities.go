package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Abilities says what a run's servers and service can have done to them.
type Abilities struct {
	Redis, Database Server
	// Reference is set for the reference service, which can expire its keys,
	// restart, and enable any of Mitigations.
	Reference   bool
	Mitigations []string
	// For a user's own service: its keys may be expired; the run started it
	// and can restart it.
	Expire, Restart bool
	// NumericIDs says that keys are named by product number; see ProductIDs.
	NumericIDs bool
}

// A Server describes Redis or the database. The zero value is no server.
type Server struct {
	Proxied   bool     // it is reached through our proxies
	Ours      bool     // the run starts it, so it may be harmed
	Embedded  bool     // it is an imitation inside this process
	Sentinels bool     // it has a replica, and Sentinels to promote it
	Nodes     []string // what `node` may name
}

// A need is what a fault asks of the server it hits.
type need int

const (
	needsNothing   need = iota
	needsProxy          // any server behind a proxy
	needsOwnership      // one that we started
	needsProcess        // one that we started, and a real one
	needsSentinels
)

// A refuser is a fault with conditions of its own.
type refuser interface {
	refuse(Abilities) error
}

// CheckSupported says why the step cannot be played with these abilities, or returns
// nil. It needs no running server.
func (s Step) CheckSupported(can Abilities) error {
	if err := s.Check(); err != nil {
		return err
	}
	f, kind := s.chosen()
	err := can.Redis.refuse(s, "Redis", "redis")
	if s.onDatabase() {
		err = can.Database.refuse(s, "database", "db")
	}
	if r, ok := f.(refuser); ok && err == nil {
		err = r.refuse(can)
	}
	if err != nil {
		return fmt.Errorf("%s at %s: %w", kind, s.At, err)
	}
	return nil
}

func (v Server) refuse(s Step, name, flag string) error {
	needs := s.traits().needs
	switch {
	case needs == needsNothing:
		return nil
	case v.Embedded && (needs > needsOwnership || !v.Proxied):
		return fmt.Errorf("the embedded %s cannot do this; use --%s local or --%[2]s docker", name, flag)
	case needs == needsProxy && !v.Proxied:
		return fmt.Errorf("there is no proxy in front of the %s server; add one under `proxies`", name)
	case needs > needsProxy && !v.Ours:
		return fmt.Errorf("cachedrill does this only to a %s server that it started; on yours, use a network fault or exec", name)
	case needs == needsSentinels && !v.Sentinels:
		return errors.New("there is no replica to promote; set redis.topology to sentinel")
	case s.Node == "":
		return nil
	case len(v.Nodes) == 0:
		return errors.New("only a Redis that cachedrill started has named nodes")
	case !slices.Contains(v.Nodes, s.Node):
		return fmt.Errorf("there is no node %q; this topology has %s", s.Node, strings.Join(v.Nodes, ", "))
	case isSentinel(s.Node) && s.RedisKill == nil && s.RedisFreeze == nil && needs != needsProxy:
		return fmt.Errorf("%s holds no data", s.Node)
	}
	return nil
}

func isSentinel(node string) bool { return strings.HasPrefix(node, "sentinel-") }
