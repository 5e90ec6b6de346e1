package chaos

import (
	"fmt"
	"net"
)

// translate returns the address to tell a client in place of one that the node at announcer gave.
// The host is the one at which that client reached us, since a wildcard such as 0.0.0.0 would lead nowhere.
func (r *RedisProxies) translate(announced, announcer string, local net.Addr) string {
	addr := announced
	if r.AddrFor(announced) == "" {
		addr = resolveOwnHost(announced, announcer)
	}
	if !isAddress(addr) {
		return announced
	}
	n := r.findOrAdd(addr)
	if n == nil {
		return announced
	}
	host, _, _ := net.SplitHostPort(local.String())
	return net.JoinHostPort(host, portOf(n.Proxy.Addr()))
}

// resolveOwnHost gives the announcer's host to an address that only means "on my own machine".
func resolveOwnHost(announced, announcer string) string {
	host, port, _ := net.SplitHostPort(canonicalAddress(announced))
	announcerHost, _, _ := net.SplitHostPort(canonicalAddress(announcer))
	ip := net.ParseIP(host)
	if host == "" || ip.IsUnspecified() || ip.IsLoopback() && !net.ParseIP(announcerHost).IsLoopback() {
		return net.JoinHostPort(announcerHost, port)
	}
	return announced
}

// findOrAdd returns nil if the node can get no proxy.
func (r *RedisProxies) findOrAdd(addr string) *Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.announced = true
	if n := r.byAddress[canonicalAddress(addr)]; n != nil || r.closing.Err() != nil {
		return n
	}
	n := &Node{Name: addr, isRefused: r.config.RefuseNewNodes}
	err := fmt.Errorf("there are %d already", maxRedisProxies)
	if len(r.nodes) < maxRedisProxies {
		err = r.addLocked(n, addr, false)
	}
	if err == nil {
		return n
	}
	r.failLocked(fmt.Errorf("the Redis node at %s got no proxy, so clients reach it directly: %w", addr, err))
	return nil
}
