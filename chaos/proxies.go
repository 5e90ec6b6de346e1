package chaos

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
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
	case !isAddress(withHost(r.Listen)):
		return errors.New("listen must be a port or host:port, such as 127.0.0.1:26379")
	case !isAddress(r.Upstream):
		return errors.New("upstream must be host:port, such as 127.0.0.1:6379")
	case sameAddress(withHost(r.Listen), r.Upstream):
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
	local := strings.NewReplacer("localhost:", loopback+":", "0.0.0.0:", loopback+":", "[::]:", loopback+":")
	return local.Replace(a) == local.Replace(b)
}

// Abilities returns what the proxies allow: network faults alone.
func (p Proxies) Abilities() Abilities {
	return Abilities{Redis: Server{Proxied: p.Redis != nil}, Database: Server{Proxied: p.Database != nil}}
}

// Start starts the proxies and returns a rig of them, and what stops them.
func (p Proxies) Start() (rig *Targets, stop func(), err error) {
	cache, err := p.Redis.start("redis")
	if err != nil {
		return nil, nil, err
	}
	database, err := p.Database.start(DatabaseProxy)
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
	rig = &Targets{Database: database}
	if cache != nil {
		rig.Redis = []*Node{cache}
	}
	return rig, stop, nil
}

func (r *Route) start(name string) (*Node, error) {
	if r == nil {
		return nil, nil
	}
	proxy, err := startProxy(name, r.Listen, r.Upstream, newUsage())
	if err != nil {
		return nil, err
	}
	if err := proxy.checkUpstream(); err != nil {
		proxy.Close()
		return nil, fmt.Errorf("reaching proxies.%s.upstream: %w", name, err)
	}
	return &Node{Name: name, Proxy: proxy}, nil
}
