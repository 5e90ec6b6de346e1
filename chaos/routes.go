package chaos

import (
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/internal/secret"
)

// No error here quotes an address, since a URL may hold a password.
var (
	errListen      = errors.New("listen must be a port or host:port, such as 127.0.0.1:26379")
	errSameAddress = errors.New("listen and upstream are the same address; the proxy needs a port of its own")
)

// A Route is where a proxy listens and where it leads.
type Route struct {
	Listen   string `yaml:"listen" required:"true" doc:"The host:port that your service connects to. A port alone is on 127.0.0.1."`
	Upstream string `yaml:"upstream" required:"true" doc:"The host:port of your server."`
}

// Check rejects addresses that cannot work.
func (r Route) Check() error {
	switch {
	case !isAddress(proxy.WithHost(r.Listen)):
		return errListen
	case !isAddress(r.Upstream):
		return errors.New("upstream must be host:port, such as 127.0.0.1:6379")
	case overlap(proxy.WithHost(r.Listen), r.Upstream):
		return errSameAddress
	}
	return nil
}

// A NamedRoute is the route of a plain TCP proxy.
type NamedRoute struct {
	Name  string `yaml:",key"`
	Route `yaml:",inline"`
}

// A RedisRoute is the way from a user's service to its Redis.
type RedisRoute struct {
	Listen   string  `yaml:"listen" required:"true" doc:"The one host:port that your service is given, for a Sentinel or Cluster too. A port alone is on 127.0.0.1."`
	Upstream string  `yaml:"upstream" doc:"The host:port, or redis:// or rediss:// URL, of your server, a Sentinel or a Cluster node. Without this, each run starts the Redis that the redis section describes."`
	CAFile   string  `yaml:"ca_file" path:"true" doc:"A PEM file of the authorities to trust for a rediss:// upstream, in place of the system's."`
	TTLScale float64 `yaml:"ttl_scale" default:"1" min:"0.000001" max:"1" doc:"Multiplies the TTLs that your service writes: at 0.005, an hour passes in 18s. A run in which it changes none is invalid."`
}

// Check rejects addresses that cannot work. A URL or a ${NAME} is checked once it is expanded.
func (r RedisRoute) Check() error {
	hasVariable := strings.Contains(r.Upstream, "${")
	isTLS := strings.HasPrefix(r.Upstream, "rediss://")
	isURL := isTLS || strings.HasPrefix(r.Upstream, "redis://")
	switch {
	case !isAddress(proxy.WithHost(r.Listen)):
		return errListen
	case r.CAFile != "" && !isTLS && !hasVariable:
		return errors.New("ca_file goes with an upstream that starts with rediss://")
	case r.Upstream == "" || isURL || hasVariable:
		return nil
	case !isAddress(r.Upstream):
		return errors.New("upstream must be host:port, such as 127.0.0.1:6379, or a redis:// or rediss:// URL")
	}
	return r.CheckLeadsTo(r.Upstream)
}

// CheckLeadsTo refuses a server's host:port if the proxy would then connect to itself.
func (r RedisRoute) CheckLeadsTo(addr string) error {
	if overlap(proxy.WithHost(r.Listen), addr) {
		return errSameAddress
	}
	return nil
}

// StartsRedis reports whether each run starts the Redis behind the proxy. It may be called on nil.
func (r *RedisRoute) StartsRedis() bool { return r != nil && r.Upstream == "" }

// Address returns the upstream with its variables expanded, and with ca_file as an option of its URL.
// It may hold a password.
func (r RedisRoute) Address() (string, error) {
	address, err := secret.Expand(r.Upstream)
	switch {
	case err != nil:
		return "", err
	case address == "":
		return "", errors.New("its variable is empty; to have cachedrill start a Redis, leave upstream out")
	case r.CAFile == "":
		return address, nil
	case strings.Contains(address, "?"):
		return address + "&ca_file=" + url.QueryEscape(r.CAFile), nil
	}
	return address + "?ca_file=" + url.QueryEscape(r.CAFile), nil
}

func isAddress(addr string) bool {
	host, port, err := net.SplitHostPort(addr)
	n, badPort := strconv.ParseUint(port, 10, 16)
	return err == nil && badPort == nil && n > 0 && host != "" && !strings.ContainsAny(host, "@/ ")
}

// canonicalAddress gives one spelling to the usual ways of writing the same host:port.
func canonicalAddress(addr string) string {
	host, port, err := net.SplitHostPort(strings.ToLower(addr))
	if err != nil {
		return addr
	}
	if ip := net.ParseIP(host); ip != nil {
		host = ip.String()
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}

// overlap reports whether two addresses are surely the same port of the same machine.
func overlap(a, b string) bool {
	hostA, portA, _ := net.SplitHostPort(canonicalAddress(a))
	hostB, portB, _ := net.SplitHostPort(canonicalAddress(b))
	ipA, ipB := net.ParseIP(hostA), net.ParseIP(hostB)
	covers := func(wildcard, other net.IP) bool {
		return wildcard.IsUnspecified() && (other.IsLoopback() || other.IsUnspecified())
	}
	return portA == portB && (hostA == hostB || covers(ipA, ipB) || covers(ipB, ipA))
}
