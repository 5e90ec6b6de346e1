package servers

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/cachedrill/cachedrill/internal/secret"
)

const dialTimeout = 5 * time.Second

// An Endpoint says how to reach a Redis. Its URL may hold a password.
type Endpoint struct {
	// URL is as go-redis reads it. With master_name it names Sentinels; with
	// addr alone, or cluster=true, the nodes of a Cluster.
	URL string `json:"url"`
	// Routes maps each node's own address to its proxy's. Servers announce
	// their own addresses, which would bypass the proxies after a failover or
	// a redirect.
	Routes map[string]string `json:"routes,omitempty"`
}

// Options returns the addresses, credentials and dialer for a client.
func (e Endpoint) Options() (*redis.UniversalOptions, error) {
	u, err := parseURL(e.URL, "redis://:password@host:6379", "redis", "rediss")
	if err != nil {
		return nil, err
	}
	o, err := redisOptions(u)
	if err != nil {
		return nil, badChoice("the Redis URL: %w", err)
	}
	if len(e.Routes) > 0 {
		o.Dialer = e.dialer(o.TLSConfig)
	}
	return o, nil
}

// parseURL never quotes the URL, nor lets a part of a password pass for the
// host, path or an option, which later errors would quote.
func parseURL(text, example string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	stray := err != nil || u.Fragment != "" || strings.Contains(u.Path, "@")
	if err == nil {
		for option := range strings.SplitSeq(u.RawQuery, "&") {
			name, _, _ := strings.Cut(option, "=")
			stray = stray || strings.Contains(option, "@") && !strings.HasSuffix(name, "password")
		}
	}
	if stray || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, badChoice("the URL is not of the form %s; in a password, write @ / ? # %% as %%40 %%2F %%3F %%23 %%25", example)
	}
	return u, nil
}

// hidePasswords takes the passwords of a URL out of an error. A server may
// quote a command that it does not know, AUTH included.
func hidePasswords(err error, address string) error {
	u, unreadable := url.Parse(strings.TrimSpace(address))
	if err == nil || unreadable != nil || !isURL(address) {
		return err // parseURL's errors quote nothing
	}
	password, _ := u.User.Password()
	var passwords secret.Set
	passwords.Add(password, u.Query().Get("password"))
	return passwords.HideError(err)
}

func redisOptions(u *url.URL) (*redis.UniversalOptions, error) {
	query := u.Query()
	cluster := query.Get("cluster") == "true" || query.Has("addr")
	query.Del("cluster")
	query.Del(spareMemoryOption)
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
			Username: o.Username, Password: o.Password, SentinelUsername: o.SentinelUsername, SentinelPassword: o.SentinelPassword,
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

func (e Endpoint) dialer(secure *tls.Config) func(context.Context, string, string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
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

// plainly sets up a client of our own: one attempt, and no extra commands.
func plainly(o redis.UniversalOptions) *redis.UniversalOptions {
	o.Protocol, o.DisableIdentity = 2, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	o.MaxRetries, o.DialerRetries, o.PoolSize = -1, 1, 100
	o.ReadTimeout, o.ContextTimeoutEnabled = time.Minute, true
	return &o
}

// nodeClient connects to the one node at addr, with the credentials of o.
func nodeClient(o redis.UniversalOptions, addr string) *redis.Client {
	o.Addrs = []string{addr}
	return redis.NewClient(plainly(o).Simple())
}
