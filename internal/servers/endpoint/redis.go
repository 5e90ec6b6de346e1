package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// SpareMemoryOption is the URL option that states each node's free memory, for a Redis that will not tell it.
const SpareMemoryOption = "spare_memory"

// A Redis says how to reach a Redis. Its URL may hold a password.
type Redis struct {
	// URL is as go-redis reads it. With master_name it names Sentinels; with
	// addr alone, or cluster=true, the nodes of a Cluster.
	URL string `json:"url"`
	// Routes maps each node's own address to its proxy's. Servers announce
	// their own addresses, which would bypass the proxies after a failover or
	// a redirect.
	Routes map[string]string `json:"routes,omitempty"`
}

// RedisAt returns the Redis at a URL or at host:port.
func RedisAt(address string) Redis {
	if IsURL(address) {
		return Redis{URL: address}
	}
	return Redis{URL: "redis://" + address}
}

// Options returns the addresses, credentials and dialer for a client.
func (e Redis) Options() (*redis.UniversalOptions, error) {
	u, err := parseURL(e.URL, "redis://:password@host:6379", "redis", "rediss")
	if err != nil {
		return nil, err
	}
	o, err := redisOptions(u)
	if err != nil {
		return nil, spec.BadChoice("the Redis URL: %w", err)
	}
	if len(e.Routes) > 0 {
		o.Dialer = e.dialer(o.TLSConfig)
	}
	return o, nil
}

func redisOptions(u *url.URL) (*redis.UniversalOptions, error) {
	query := u.Query()
	cluster := query.Get("cluster") == "true" || query.Has("addr")
	query.Del("cluster")
	query.Del(SpareMemoryOption)
	u.RawQuery = query.Encode()
	switch {
	case query.Has("master_name"):
		o, err := redis.ParseFailoverURL(u.String())
		if err != nil {
			return nil, err
		}
		if !query.Has("password") { // one password serves both
			o.Username, o.Password = cmp.Or(o.Username, o.SentinelUsername), o.SentinelPassword
		}
		return &redis.UniversalOptions{
			Addrs: o.SentinelAddrs, MasterName: o.MasterName, DB: o.DB, TLSConfig: o.TLSConfig,
			Username: o.Username, Password: o.Password,
			SentinelUsername: o.SentinelUsername, SentinelPassword: o.SentinelPassword,
		}, nil
	case cluster:
		o, err := redis.ParseClusterURL(u.String())
		if err != nil {
			return nil, err
		}
		return &redis.UniversalOptions{
			Addrs: o.Addrs, IsClusterMode: true, TLSConfig: o.TLSConfig, Username: o.Username, Password: o.Password,
		}, nil
	}
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, err
	}
	return &redis.UniversalOptions{
		Addrs: []string{o.Addr}, DB: o.DB, TLSConfig: o.TLSConfig, Username: o.Username, Password: o.Password,
	}, nil
}

// dialer sends each connection to the proxy of its node.
func (e Redis) dialer(secure *tls.Config) func(context.Context, string, string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: lifecycle.DialTimeout}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		proxy, ok := e.Routes[addr]
		switch {
		case !ok:
			return nil, fmt.Errorf("the Redis node at %s has no proxy; it was not there when the run began", addr)
		case secure != nil:
			return (&tls.Dialer{NetDialer: plain, Config: secure}).DialContext(ctx, network, proxy)
		}
		return plain.DialContext(ctx, network, proxy)
	}
}

// AdminOptions sets up a client for cachedrill's own use: one attempt, and no extra commands.
func AdminOptions(o redis.UniversalOptions) *redis.UniversalOptions {
	o.Protocol, o.DisableIdentity = 2, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	o.MaxRetries, o.DialerRetries, o.PoolSize = -1, 1, 100
	o.ReadTimeout, o.ContextTimeoutEnabled = time.Minute, true
	return &o
}

// AdminClient connects to the one node at addr, with the credentials of o.
func AdminClient(o redis.UniversalOptions, addr string) *redis.Client {
	o.Addrs = []string{addr}
	return redis.NewClient(AdminOptions(o).Simple())
}

// CheckRedis refuses an address that RedisAt cannot use, whatever listens there.
func CheckRedis(address string) error {
	_, err := RedisAt(address).Options()
	return err
}
