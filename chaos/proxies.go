package chaos

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/mysql"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/usage"
)

// Proxies puts a user's own servers behind proxies, for the network faults.
type Proxies struct {
	Redis    *Route `yaml:"redis" doc:"A proxy in front of your Redis."`
	Database *Route `yaml:"database" doc:"A proxy in front of your database."`
}

// A Route is where a proxy listens and where it leads.
type Route struct {
	Listen   string `yaml:"listen" required:"true" doc:"The host:port that your service connects to. A port alone is on 127.0.0.1."`
	Upstream string `yaml:"upstream" required:"true" doc:"The host:port of your server."`
}

// Check rejects addresses that cannot work. It quotes neither, since a URL
// written by mistake may hold a password.
func (r Route) Check() error {
	switch {
	case !isAddress(proxy.WithHost(r.Listen)):
		return errors.New("listen must be a port or host:port, such as 127.0.0.1:26379")
	case !isAddress(r.Upstream):
		return errors.New("upstream must be host:port, such as 127.0.0.1:6379")
	case sameAddress(proxy.WithHost(r.Listen), r.Upstream):
		return errors.New("listen and upstream are the same address; the proxy needs a port of its own")
	}
	return nil
}

func isAddress(addr string) bool {
	host, port, err := net.SplitHostPort(addr)
	n, badPort := strconv.ParseUint(port, 10, 16)
	return err == nil && badPort == nil && n > 0 && host != "" && !strings.ContainsAny(host, "@/ ")
}

func sameAddress(a, b string) bool {
	const loopback = "127.0.0.1:"
	toLoopback := strings.NewReplacer("localhost:", loopback, "0.0.0.0:", loopback, "[::]:", loopback)
	return toLoopback.Replace(a) == toLoopback.Replace(b)
}

// Abilities returns what the proxies allow: network faults alone.
func (p Proxies) Abilities() Abilities {
	return Abilities{Redis: Server{Proxied: p.Redis != nil}, Database: Server{Proxied: p.Database != nil}}
}

// Start starts the proxies and returns them as Targets, with what stops them.
func (p Proxies) Start() (targets *Targets, stop func(), err error) {
	redisUsage, databaseUsage := usage.NewTracker(), usage.NewTracker()
	cache, err := p.Redis.start(proxy.Config{
		Name: "redis", NewObserver: func() proxy.Observer { return &resp.Observer{Tracker: redisUsage} },
	}, redisUsage)
	if err != nil {
		return nil, nil, err
	}
	database, err := p.Database.start(proxy.Config{
		Name: "database", NewObserver: func() proxy.Observer { return &mysql.Observer{Tracker: databaseUsage} },
		Handshake: mysql.Login{},
	}, databaseUsage)
	stop = func() {
		for _, n := range []*Node{cache, database} {
			if n != nil {
				n.Proxy.Close()
			}
		}
	}
	if err != nil {
		stop()
		return nil, nil, err
	}
	targets = &Targets{Database: database}
	if database != nil {
		targets.Statements = sqlstats.New()
	}
	if cache != nil {
		targets.Redis, targets.Keys = []*Node{cache}, keystats.New()
	}
	return targets, stop, nil
}

// start returns nil if there is no route.
func (r *Route) start(config proxy.Config, tracker *usage.Tracker) (*Node, error) {
	if r == nil {
		return nil, nil
	}
	config.Listen, config.Upstream = proxy.WithHost(r.Listen), r.Upstream
	p, err := proxy.Start(config)
	if err != nil {
		return nil, err
	}
	if err := p.CheckUpstream(); err != nil {
		p.Close()
		return nil, fmt.Errorf("reaching proxies.%s.upstream: %w", config.Name, err)
	}
	return &Node{Name: config.Name, Proxy: p, usage: tracker}, nil
}
