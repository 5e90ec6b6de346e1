package servers

import (
	"context"
	"errors"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers/embedded"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// A Redis is the cache of one run, with a proxy in front of each node.
type Redis struct {
	mode      string
	url       string
	version   string
	nodes     []*chaos.Node // those known at the start
	proxies   *chaos.RedisProxies
	proxied   endpoint.Redis    // url, through the proxies
	servers   []*machine.Server // the real processes, if we started them
	embedded  *embedded.Redis   // nil unless it is the imitation
	external  *external.Redis   // nil unless it is a user's own
	sentinels chaos.Sentinels
	shards    chaos.Shards
	stats     func(context.Context) meter.Stats
	synced    func(context.Context) error // nil if a write is safe once it is answered
	cleanup   lifecycle.Cleanup
}

// StartRedis starts an empty Redis. On a user's own, given as a URL, it removes
// the keys under keyPrefix, now and again at Close, and touches nothing else.
func StartRedis(ctx context.Context, choice string, s spec.Redis, keyPrefix string) (*Redis, error) {
	return StartRedisBehind(ctx, chaos.RedisProxyConfig{}, choice, s, keyPrefix)
}

// StartRedisBehind is StartRedis with settings for the proxies. It sets their TLS and RewriteAddresses itself.
func StartRedisBehind(
	ctx context.Context, front chaos.RedisProxyConfig, choice string, s spec.Redis, keyPrefix string,
) (*Redis, error) {
	mode, err := ChooseRedis(ctx, choice, s)
	if err != nil {
		return nil, err
	}
	r := &Redis{mode: mode}
	switch mode {
	case spec.URL:
		err = r.connectExternal(ctx, front, choice, func(server *external.Redis) error {
			return server.UseKeyPrefix(ctx, keyPrefix)
		})
	case spec.Embedded:
		err = r.startEmbedded(ctx, front)
	default:
		err = r.startTopology(ctx, front, s)
	}
	if err == nil {
		r.proxied, err = r.Direct().Through(r.proxies.AddrFor)
	}
	if err != nil {
		return nil, endpoint.HidePasswords(errors.Join(err, r.Close()), choice)
	}
	return r, nil
}

// JoinRedis connects to the user's own Redis in which other processes keep the tag's keys. It removes none.
func JoinRedis(ctx context.Context, url string, tag external.Tag) (*Redis, error) {
	r := &Redis{mode: spec.URL}
	checkLeased := func(server *external.Redis) error { return server.CheckLeased(ctx, tag) }
	err := r.connectExternal(ctx, chaos.RedisProxyConfig{}, url, checkLeased)
	if err == nil {
		r.proxied, err = r.Direct().Through(r.proxies.AddrFor)
	}
	if err != nil {
		return nil, endpoint.HidePasswords(errors.Join(err, r.Close()), url)
	}
	return r, nil
}

func (r *Redis) startEmbedded(ctx context.Context, front chaos.RedisProxyConfig) error {
	r.proxies = chaos.NewRedisProxies(front)
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	addr := loopback(ports[0])
	server := embedded.NewRedis(addr)
	if err := server.Start(ctx); err != nil {
		return err
	}
	r.cleanup.AddWithTimeout(lifecycle.CloseTimeout, server.Kill)
	r.embedded = server
	r.url, r.version, r.stats = "redis://"+addr, "miniredis", server.Stats
	return r.addNode(&chaos.Node{Name: nodeNames(spec.Redis{})[0], Process: server}, addr, true)
}

// connectExternal makes a user's Redis the cache of a run. Its nodes get no
// Process, so no fault can reach past their proxies.
func (r *Redis) connectExternal(
	ctx context.Context, front chaos.RedisProxyConfig, url string, prepare func(*external.Redis) error,
) error {
	server, err := external.DialRedis(ctx, url)
	if err != nil {
		return err
	}
	r.cleanup.Add(server.Close)
	if err := prepare(server); err != nil {
		return err
	}
	r.external = server
	r.url, r.version, r.stats = server.URL(), server.Version(), server.Stats
	seeds, err := r.Direct().Seeds()
	if err != nil {
		return err
	}
	front.TLS, front.RewriteAddresses = seeds.TLS, server.AnnouncesNodes()
	front.RefuseNewNodes = true // nothing would guard their memory
	r.proxies = chaos.NewRedisProxies(front)
	for _, addr := range server.Addrs() {
		if err := r.addNode(&chaos.Node{Name: addr}, addr, false); err != nil {
			return err
		}
	}
	return nil
}

// addNode puts the node at addr behind a proxy.
func (r *Redis) addNode(n *chaos.Node, addr string, isEntry bool) error {
	r.nodes = append(r.nodes, n)
	return r.proxies.Add(n, addr, isEntry)
}

// Version returns the server's name and version, such as "Redis 7.0.15".
func (r *Redis) Version() string { return r.version }

// Endpoint returns the way to Redis through the proxies, for the service.
func (r *Redis) Endpoint() endpoint.Redis { return r.proxied }

// Direct returns the way that no network fault touches, for loading data.
func (r *Redis) Direct() endpoint.Redis { return endpoint.Redis{URL: r.url} }

// Stats reads the nodes directly, in a bounded time whatever their state.
func (r *Redis) Stats(ctx context.Context) meter.Stats { return r.stats(ctx) }

// Sync waits until what was written so far is on the replica or in the
// append-only file, so that a kill early in the run does not lose it.
func (r *Redis) Sync(ctx context.Context) error {
	if r.synced == nil {
		return nil
	}
	return lifecycle.Retry(ctx, lifecycle.StartTimeout, r.synced)
}

// External returns the direct connection to a user's own Redis, or nil if we started it.
func (r *Redis) External() *external.Redis { return r.external }

// Err reports any server that died without a fault asking for it, a user's own that has lost
// our keys, or an imitation that was asked for what it lacks. It does not wait for any server.
func (r *Redis) Err() error {
	errs := []error{r.proxies.Err()}
	if r.external != nil {
		errs = append(errs, r.external.Err())
	}
	if r.embedded != nil {
		errs = append(errs, r.embedded.Err())
	}
	for _, s := range r.servers {
		errs = append(errs, s.Err())
	}
	return errors.Join(errs...)
}

// Close stops the proxies, and the servers that we started.
func (r *Redis) Close() (err error) {
	if r.proxies != nil {
		err = r.proxies.Close()
	}
	return errors.Join(err, r.cleanup.Run())
}
