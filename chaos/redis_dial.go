package chaos

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/chaos/upstreamtls"
)

const (
	dialTimeout = 5 * time.Second
	// revivalPeriod is how often a dead node of the user's is tried.
	revivalPeriod = 20 * time.Millisecond
)

func dialTCP(ctx context.Context, addr string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", addr)
}

// checkReachable connects to a server, and verifies its certificate if secure is set.
func checkReachable(ctx context.Context, addr string, secure *tls.Config) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := dialTCP(ctx, addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if secure == nil {
		return nil
	}
	err = tls.Client(conn, secure).HandshakeContext(ctx)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w; name its authority in proxies.redis.ca_file, and its host as the certificate does", err)
	}
	return err
}

// dialer returns how a node's proxy connects to it.
func (r *RedisProxies) dialer(n *Node) func(ctx context.Context, network, addr string) (net.Conn, error) {
	return func(ctx context.Context, _, addr string) (net.Conn, error) {
		if n.isRefused {
			err := fmt.Errorf("the service was sent to the Redis node at %s, which was not there when the run began", addr)
			r.fail(err)
			return nil, err
		}
		conn, err := dialTCP(ctx, addr)
		// A node that we started dies only by a fault, which cuts its proxy itself.
		if errors.Is(err, syscall.ECONNREFUSED) && n.Process == nil && !n.foundDead.Swap(true) {
			r.watchers.Go(func() { r.refuseWhileDead(n) })
		}
		if err != nil || r.config.TLS == nil {
			return conn, err
		}
		untrusted := func(err error) { r.fail(fmt.Errorf("the Redis node at %s is not trusted: %w", addr, err)) }
		return upstreamtls.Wrap(conn, addr, r.config.TLS, untrusted), nil
	}
}

func (r *RedisProxies) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failLocked(err)
}

// refuseWhileDead has a proxy refuse connections for as long as its node does. Clients treat
// a refusal differently from a connection that is accepted and then closed. Only those that
// came before the death was known meet the latter.
func (r *RedisProxies) refuseWhileDead(n *Node) {
	r.mu.Lock() // n.Proxy is set under it
	front := n.Proxy
	r.mu.Unlock()
	reopen := front.Cut()
	for sleepUntil(r.closing, time.Now().Add(revivalPeriod)) {
		err := checkReachable(r.closing, front.Upstream(), nil)
		if errors.Is(err, syscall.ECONNREFUSED) {
			continue
		}
		n.foundDead.Store(false)
		if err := reopen(); err != nil {
			r.fail(fmt.Errorf("reopening the proxy of the Redis node at %s: %w", front.Upstream(), err))
		}
		return
	}
}
