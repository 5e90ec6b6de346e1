package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/chaos"
)

// batch is how many keys one round trip to a user's Redis deals with.
const batch = 1000

// An OwnRedis is a direct connection to a Redis that the user runs.
type OwnRedis struct {
	url     string
	version string
	addrs   []string // of every node, Sentinels included
	client  redis.UniversalClient
	meter   *meter
	cleanup cleanup

	dataNodes []*redis.Client // a client of each primary and replica
	claim     *heartbeat      // nil until we may have keys there
}

// DialRedis connects to the Redis at host:port or a URL, and finds its nodes.
func DialRedis(ctx context.Context, address string) (*OwnRedis, error) {
	if !isURL(address) {
		address = "redis://" + address
	}
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	r := &OwnRedis{url: address, meter: &meter{keyspace: true}}
	if err := r.dial(ctx); err != nil {
		return nil, hidePasswords(errors.Join(err, r.Close()), address)
	}
	return r, nil
}

func (r *OwnRedis) dial(ctx context.Context) error {
	o, err := Endpoint{URL: r.url}.Options()
	if err != nil {
		return err
	}
	r.client = redis.NewUniversalClient(plainly(*o))
	r.cleanup.add(r.client.Close)
	if err := r.client.Ping(ctx).Err(); err != nil {
		return fmt.Errorf("reaching Redis at %s: %w", o.Addrs[0], err)
	}
	began := time.Now()
	text, err := r.client.Info(ctx).Result()
	r.meter.wait = statsWait + 2*time.Since(began)

	// An application's user is often denied INFO. That costs the figures alone.
	_, denied := errors.AsType[redis.Error](err)
	if denied {
		err = nil
	}

	data, watchers := o.Addrs, []string(nil)
	switch about := parseInfo(text); {
	case err != nil:
	case about["redis_mode"] == "sentinel":
		return badChoice("%s is a Sentinel; add ?master_name=NAME to its URL", o.Addrs[0])
	case about["cluster_enabled"] == "1" && !o.IsClusterMode:
		r.url = withOption(r.url, "cluster=true")
		return r.dial(ctx)
	case o.IsClusterMode:
		data, err = clusterNodes(ctx, r.client.(*redis.ClusterClient))
	case o.MasterName != "":
		data, watchers, err = sentinelNodes(ctx, *o)
	}
	if err != nil {
		return fmt.Errorf("finding the nodes of Redis at %s: %w", o.Addrs[0], err)
	}
	r.addrs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(data, watchers, o.Addrs))))
	for _, addr := range data {
		// One connection serves a single node: on a full Redis, each one evicts.
		client, single := r.client.(*redis.Client)
		if !single || o.MasterName != "" {
			client = nodeClient(*o, addr)
			r.cleanup.add(client.Close)
		}
		r.dataNodes = append(r.dataNodes, client)
	}
	if denied {
		r.version = "Redis (INFO is not allowed)"
		return nil
	}
	for _, client := range r.dataNodes {
		r.meter.add(client, nil)
	}
	r.version, err = r.meter.begin(ctx)
	return err
}

func withOption(url, option string) string {
	if strings.Contains(url, "?") {
		return url + "&" + option
	}
	return url + "?" + option
}

func clusterNodes(ctx context.Context, cluster *redis.ClusterClient) (addrs []string, err error) {
	var mu sync.Mutex
	err = cluster.ForEachShard(ctx, func(_ context.Context, node *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		addrs = append(addrs, node.Options().Addr)
		return nil
	})
	if err == nil && len(addrs) == 0 {
		err = errors.New("no node serves any slot")
	}
	return addrs, err
}

func sentinelNodes(ctx context.Context, o redis.UniversalOptions) (data, watchers []string, err error) {
	ask := func(addr string) error {
		login := redis.UniversalOptions{Addrs: []string{addr}, Username: o.SentinelUsername, Password: o.SentinelPassword, TLSConfig: o.TLSConfig}
		client := redis.NewSentinelClient(plainly(login).Simple())
		defer client.Close()
		primary, err := client.Master(ctx, o.MasterName).Result()
		replicas, replicasErr := client.Replicas(ctx, o.MasterName).Result()
		peers, peersErr := client.Sentinels(ctx, o.MasterName).Result()
		data, watchers = nil, nil
		for i, node := range slices.Concat([]map[string]string{primary}, replicas, peers) {
			if addr := net.JoinHostPort(node["ip"], node["port"]); i == 0 || node["flags"] == "slave" {
				data = append(data, addr)
			} else {
				watchers = append(watchers, addr) // as are replicas that are down: proxied, not read
			}
		}
		return errors.Join(err, replicasErr, peersErr)
	}
	for _, addr := range o.Addrs {
		if err = ask(addr); err == nil {
			break
		}
	}
	return data, watchers, err
}

// Version returns the server's name and version.
func (r *OwnRedis) Version() string { return r.version }

// Stats is Redis.Stats with redis_hits and redis_misses as well, which are the
// keyspace hits and misses of all the server's clients.
func (r *OwnRedis) Stats(ctx context.Context) Stats { return r.meter.stats(ctx) }

// Expire makes the named keys expire within a millisecond, and returns how
// many of them existed.
func (r *OwnRedis) Expire(ctx context.Context, keys []string) (existed int, err error) {
	for keys := range slices.Chunk(keys, batch) {
		pipe := r.client.Pipeline()
		for _, key := range keys {
			pipe.PExpire(ctx, key, time.Millisecond)
		}
		replies, err := pipe.Exec(ctx)
		if err != nil {
			return existed, fmt.Errorf("expiring keys: %w", err)
		}
		for _, reply := range replies {
			if reply.(*redis.BoolCmd).Val() {
				existed++
			}
		}
	}
	return existed, nil
}

// Close closes the connections.
func (r *OwnRedis) Close() error { return hidePasswords(r.cleanup.run(), r.url) }

// forEachPrimary calls visit for each node that takes writes, all at once.
func (r *OwnRedis) forEachPrimary(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if cluster, ok := r.client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, visit)
	}
	return visit(ctx, r.client.(*redis.Client))
}

// scan visits the keys under prefix, a page at a time. Shards are visited concurrently.
func (r *OwnRedis) scan(ctx context.Context, prefix string, visit func(node *redis.Client, keys []string) error) error {
	pattern := regexp.MustCompile(`[\\*?\[\]]`).ReplaceAllString(prefix, `\$0`) + "*"
	return r.forEachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		var cursor uint64
		for {
			keys, next, err := node.Scan(ctx, cursor, pattern, batch).Result()
			if err == nil {
				err = visit(node, keys)
			}
			if err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	})
}

// removeKeys deletes the keys under prefix, and no others.
func (r *OwnRedis) removeKeys(ctx context.Context, prefix string) error {
	err := r.scan(ctx, prefix, func(node *redis.Client, keys []string) error {
		pipe := node.Pipeline()
		for _, key := range keys {
			pipe.Unlink(ctx, key) // one each, since a cluster refuses mixed slots
		}
		_, err := pipe.Exec(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("removing the keys under %q from your Redis: %w", prefix, err)
	}
	return nil
}

// connect makes a user's Redis the cache of a run. Its nodes get no process
// and no client, so no fault can reach past their proxies.
func (r *Redis) connect(ctx context.Context, url, keyPrefix string) error {
	if keyPrefix == "" {
		return errors.New("using your own Redis needs a key prefix")
	}
	own, err := DialRedis(ctx, url)
	if err != nil {
		return err
	}
	r.cleanup.add(own.Close)
	if err := own.removeKeys(ctx, keyPrefix); err != nil {
		return err
	}
	r.cleanup.add(func() error {
		if own.claim != nil {
			return nil // closing the claim removes them
		}
		ctx, cancel := context.WithTimeout(context.Background(), startLimit)
		defer cancel()
		return own.removeKeys(ctx, keyPrefix)
	})
	own.meter.keyspace = false
	r.own = own
	r.url, r.version, r.stats = own.url, own.version, own.Stats
	for _, addr := range own.addrs {
		if err := r.addNode(&chaos.Node{Name: addr}, addr); err != nil {
			return err
		}
	}
	return nil
}
