package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/sqlwire"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// The names of the proxies that read their traffic.
const (
	redisProxy    = "redis"
	databaseProxy = "database"
)

// Proxies puts what a user's service depends on behind proxies.
type Proxies struct {
	Redis    *RedisRoute  `yaml:"redis" doc:"A proxy in front of your Redis, or of one that each run starts."`
	Database *Route       `yaml:"database" doc:"A proxy in front of your MySQL or PostgreSQL."`
	Others   []NamedRoute `yaml:",rest" doc:"A plain TCP proxy in front of any other dependency."`
}

// Any reports whether there is a proxy.
func (p Proxies) Any() bool { return len(p.routes()) > 0 }

// ReservePorts keeps the ports that the proxies will listen on from being drawn for anything else.
func (p Proxies) ReservePorts() {
	for _, route := range p.routes() {
		proxy.Reserve(portOf(proxy.WithHost(route.Listen)))
	}
}

func (p Proxies) routes() (all []NamedRoute) {
	if p.Redis != nil {
		all = append(all, NamedRoute{redisProxy, Route{p.Redis.Listen, p.Redis.Upstream}})
	}
	if p.Database != nil {
		all = append(all, NamedRoute{databaseProxy, *p.Database})
	}
	return append(all, p.Others...)
}

// CheckProxyName refuses the name of a plain proxy that looks like a slip for redis or database,
// unless that one is there too. Such a proxy would work, and silently read nothing.
func CheckProxyName(name string, all []string) error {
	const slip = 1 // letters added, dropped or changed
	typed := strings.ToLower(name)
	for _, meant := range []string{redisProxy, databaseProxy} {
		sameLetters := slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(meant))))
		if !slices.Contains(all, meant) && (sameLetters || levenshtein.ComputeDistance(typed, meant) <= slip) {
			return fmt.Errorf("did you mean %q? Any other name is a plain TCP proxy, which reads nothing", meant)
		}
	}
	return nil
}

// FindClash returns the name of a proxy whose listen address is taken by another's setting, and why.
func (p Proxies) FindClash() (name string, err error) {
	routes := p.routes()
	for i, route := range routes {
		listen := proxy.WithHost(route.Listen)
		for j, other := range routes {
			switch {
			case j < i && overlap(listen, proxy.WithHost(other.Listen)):
				return route.Name, fmt.Errorf("is that of proxies.%s too; each needs a port of its own", other.Name)
			case j != i && overlap(listen, other.Upstream):
				return route.Name, fmt.Errorf("is the upstream of proxies.%s; each needs a port of its own", other.Name)
			}
		}
	}
	return "", nil
}

// Abilities returns what the proxies allow: network faults alone.
func (p Proxies) Abilities() Abilities {
	can := Abilities{Redis: Server{Proxied: p.Redis != nil}, Database: Server{Proxied: p.Database != nil}}
	for _, route := range p.Others {
		can.OtherProxies = append(can.OtherProxies, route.Name)
	}
	return can
}

// Start starts every proxy but those of Redis, for which see RedisProxies. It adds
// them to targets, and returns what stops them.
func (p Proxies) Start(targets *Targets) (stop func(), err error) {
	var started []*Node
	stop = func() {
		for _, n := range started {
			n.Proxy.Close()
		}
	}
	for _, route := range p.routes() {
		if route.Name == redisProxy {
			continue
		}
		n := &Node{Name: route.Name, isEntry: true, usage: usage.NewTracker()}
		config := proxy.Config{NewObserver: func() proxy.Observer { return &opaqueObserver{tracker: n.usage} }}
		if route.Name == databaseProxy {
			targets.Database, targets.Statements = n, sqlstats.New()
			config = sqlwire.ProxyConfig(targets.Statements, n.usage)
		} else {
			targets.Others = append(targets.Others, n)
		}
		n.Proxy, err = route.start(config)
		if err != nil {
			stop()
			return nil, err
		}
		started = append(started, n)
	}
	return stop, nil
}

func (r NamedRoute) start(config proxy.Config) (*proxy.Proxy, error) {
	config.Name, config.Listen, config.Upstream = r.Name, proxy.WithHost(r.Listen), r.Upstream
	p, err := proxy.Start(config)
	if err != nil {
		return nil, err
	}
	if err := p.CheckUpstream(); err != nil {
		return nil, errors.Join(fmt.Errorf("reaching proxies.%s.upstream: %w", r.Name, err), p.Close())
	}
	return p, nil
}

// answerWindow is how long after a request the server's bytes are taken for its answer.
const answerWindow = 5 * time.Second

// An opaqueObserver reports the traffic of a protocol that is not known here. What the server sends
// unasked counts too, since a client that has subscribed to a stream sends nothing. An answer does not:
// a fault that delays or throttles it would make one health check look like several requests.
type opaqueObserver struct {
	tracker *usage.Tracker
	askedAt atomic.Int64 // in Unix nanoseconds
}

func (o *opaqueObserver) Request(chunk []byte) []byte {
	o.askedAt.Store(time.Now().UnixNano())
	o.tracker.Record(usage.Uncertain)
	return chunk
}

func (o *opaqueObserver) Reply(chunk []byte) []byte {
	if time.Since(time.Unix(0, o.askedAt.Load())) > answerWindow {
		o.tracker.Record(usage.Uncertain)
	}
	return chunk
}

func (*opaqueObserver) Close() {}
