package servers

import (
	"context"
	"errors"

	"github.com/cachedrill/cachedrill/chaos"
)

// A Redis is the cache of one run, with a proxy in front of each node.
type Redis struct {
	mode      string
	url       string
	version   string
	nodes     []*chaos.Node
	routes    map[string]string
	servers   []*server // the real processes, if we started them
	own       *OwnRedis // nil unless it is a user's own
	sentinels chaos.Sentinels
	stats     func(context.Context) Stats
	settle    func(context.Context) error // nil if a write is safe once it is answered
	cleanup   cleanup
}

// StartRedis starts an empty Redis. On a user's own, given as a URL, it removes
// the keys under keyPrefix, now and again at Close, and touches nothing else.
func StartRedis(ctx context.Context, choice string, s RedisSettings, keyPrefix string) (*Redis, error) {
	mode, err := ChooseRedis(ctx, choice, s)
	if err != nil {
		return nil, err
	}
	r := &Redis{mode: mode, routes: map[string]string{}}
	switch mode {
	case URL:
		err = r.connect(ctx, choice, keyPrefix)
	case Embedded:
		err = r.embed(ctx)
	default:
		err = r.start(ctx, s)
	}
	if err != nil {
		return nil, hidePasswords(errors.Join(err, r.Close()), choice)
	}
	return r, nil
}

// addNode puts the node at addr behind a proxy.
func (r *Redis) addNode(n *chaos.Node, addr string) (err error) {
	if n.Proxy, err = chaos.NewProxy(n.Name, "", addr); err != nil {
		return err
	}
	r.cleanup.add(n.Proxy.Close)
	r.nodes, r.routes[addr] = append(r.nodes, n), n.Proxy.Addr()
	return nil
}

// Mode returns Local, Docker, Embedded or URL.
func (r *Redis) Mode() string { return r.mode }

// Version returns the server's name and version, such as "Redis 7.0.15".
func (r *Redis) Version() string { return r.version }

// Endpoint returns the way to Redis through the proxies, for the service.
func (r *Redis) Endpoint() Endpoint {
	if r.mode != URL && len(r.nodes) == 1 {
		return Endpoint{URL: "redis://" + r.Addr()}
	}
	return Endpoint{URL: r.url, Routes: r.routes}
}

// Direct returns the way that no network fault touches, for loading data.
func (r *Redis) Direct() Endpoint { return Endpoint{URL: r.url} }

// Addr returns the address of the first node's proxy.
func (r *Redis) Addr() string { return r.nodes[0].Proxy.Addr() }

// Stats reads the nodes directly, in a bounded time whatever their state.
func (r *Redis) Stats(ctx context.Context) Stats { return r.stats(ctx) }

// Sync waits until what was written so far is on the replica or in the
// append-only file, so that a kill early in the run does not lose it.
func (r *Redis) Sync(ctx context.Context) error {
	if r.settle == nil {
		return nil
	}
	return await(ctx, startLimit, r.settle)
}

// Own returns the direct connection to a user's own Redis, or nil if we started it.
func (r *Redis) Own() *OwnRedis { return r.own }

// Err reports any server that died without a fault asking for it, or a user's
// own that has lost our keys. It does not wait for any server.
func (r *Redis) Err() error {
	if r.own != nil {
		return r.own.claim.Err()
	}
	var errs []error
	for _, s := range r.servers {
		errs = append(errs, s.err())
	}
	return errors.Join(errs...)
}

// Close stops the proxies, and the servers that we started.
func (r *Redis) Close() error { return r.cleanup.run() }
