package endpoint

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// SpareMemoryOption is the URL option that states each node's free memory, for a Redis that will not tell it.
const SpareMemoryOption = "spare_memory"

// caFileOption is the URL option that names the authorities to trust for rediss://.
const caFileOption = "ca_file"

// A Redis says how to reach a Redis. Its URL may hold a password.
type Redis struct {
	// URL is as go-redis reads it. With master_name it names Sentinels; with
	// addr alone, or cluster=true, the nodes of a Cluster.
	URL string `json:"url"`
}

// RedisAt returns the Redis at a URL or at host:port.
func RedisAt(address string) Redis {
	if IsURL(address) {
		return Redis{URL: address}
	}
	return Redis{URL: "redis://" + address}
}

// Options returns the addresses, credentials and TLS settings for a client.
func (e Redis) Options() (*redis.UniversalOptions, error) {
	u, err := parseURL(e.URL, "redis://:password@host:6379", "redis", "rediss")
	if err != nil {
		return nil, err
	}
	caFile := u.Query().Get(caFileOption)
	o, err := redisOptions(u)
	if err == nil && caFile != "" {
		err = trustOnly(o.TLSConfig, caFile)
	}
	if err != nil {
		return nil, spec.BadChoice("the Redis URL: %w", err)
	}
	return o, nil
}

func redisOptions(u *url.URL) (*redis.UniversalOptions, error) {
	query := u.Query()
	cluster := query.Get("cluster") == "true" || query.Has("addr")
	query.Del("cluster")
	query.Del(SpareMemoryOption)
	query.Del(caFileOption)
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

// trustOnly has a client trust the authorities in a PEM file, and no others.
func trustOnly(config *tls.Config, file string) error {
	if config == nil {
		return errors.New("ca_file goes with rediss://")
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("ca_file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("ca_file: %s holds no PEM certificate", file)
	}
	return nil
}

// Seeds are the nodes that a Redis URL names.
type Seeds struct {
	Addrs []string
	TLS   *tls.Config // nil unless it starts with rediss://
}

// Seeds returns what a proxy needs of the URL.
func (e Redis) Seeds() (Seeds, error) {
	o, err := e.Options()
	if err != nil {
		return Seeds{}, err
	}
	return Seeds{Addrs: o.Addrs, TLS: o.TLSConfig}, nil
}

// Through returns the same Redis as it is reached through the proxies that proxyOf gives
// for its seeds. They speak any TLS to the servers, so the client speaks none.
func (e Redis) Through(proxyOf func(addr string) string) (Redis, error) {
	seeds, err := e.Seeds()
	if err != nil {
		return Redis{}, err
	}
	u, _ := url.Parse(strings.TrimSpace(e.URL)) // Seeds has parsed it
	query := u.Query()
	for _, option := range []string{"addr", "skip_verify", caFileOption} {
		query.Del(option)
	}
	for _, addr := range seeds.Addrs[1:] {
		query.Add("addr", proxyOf(addr))
	}
	u.Scheme, u.Host, u.RawQuery = "redis", proxyOf(seeds.Addrs[0]), query.Encode()
	return Redis{URL: u.String()}, nil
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
