package external

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// A Redis is a direct connection to a Redis that the user runs.
type Redis struct {
	url            string
	version        string
	addrs          []string // of every node, Sentinels included
	announcesNodes bool
	client         redis.UniversalClient
	meter          meter.Redis
	cleanup        lifecycle.Cleanup

	dataNodes []*redis.Client // a client of each primary and replica
	lease     *heartbeat      // nil until we may have keys there
	keepKeys  bool            // see KeepKeys
}

// DialRedis connects to the Redis at host:port or a URL, and finds its nodes.
func DialRedis(ctx context.Context, address string) (*Redis, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*lifecycle.DialTimeout)
	defer cancel()
	r := &Redis{url: endpoint.RedisAt(address).URL, meter: meter.Redis{CountKeyspace: true}}
	if err := r.dial(ctx); err != nil {
		return nil, endpoint.HidePasswords(errors.Join(err, r.Close()), r.url)
	}
	return r, nil
}

// dial finds out from one address what kind of Redis it is, and connects to each data node.
func (r *Redis) dial(ctx context.Context) error {
	o, err := endpoint.Redis{URL: r.url}.Options()
	if err != nil {
		return err
	}
	r.client = redis.NewUniversalClient(endpoint.AdminOptions(*o))
	r.cleanup.Add(r.client.Close)
	if err := r.client.Ping(ctx).Err(); err != nil {
		return fmt.Errorf("reaching Redis at %s: %w", o.Addrs[0], err)
	}
	began := time.Now()
	text, err := r.client.Info(ctx).Result()
	r.meter.RoundTrip = time.Since(began)

	// An application's user is often denied INFO. The run then goes on without its figures.
	_, denied := errors.AsType[redis.Error](err)
	if denied {
		err = nil
	}

	data, others := o.Addrs, []string(nil)
	about := resp.ParseInfo(text)
	switch {
	case err != nil: // reported below
	case about["redis_mode"] == "sentinel":
		return spec.BadChoice("%s is a Sentinel; add ?master_name=NAME to its URL", o.Addrs[0])
	case about["cluster_enabled"] == "1" && !o.IsClusterMode:
		r.url = withOption(r.url, "cluster=true")
		return r.dial(ctx)
	case o.IsClusterMode:
		data, err = clusterNodes(ctx, r.client.(*redis.ClusterClient))
	case o.MasterName != "":
		data, others, err = sentinelNodes(ctx, *o)
	}
	if err != nil {
		return fmt.Errorf("finding the nodes of Redis at %s: %w", o.Addrs[0], err)
	}
	r.announcesNodes = o.IsClusterMode || o.MasterName != ""
	r.addrs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(data, others, o.Addrs))))
	for _, addr := range data {
		// A lone node reuses our one connection, since on a full Redis each new one evicts keys.
		client, single := r.client.(*redis.Client)
		if !single || o.MasterName != "" {
			client = endpoint.AdminClient(*o, addr)
			r.cleanup.Add(client.Close)
		}
		r.dataNodes = append(r.dataNodes, client)
	}
	if denied {
		r.version = "Redis (INFO is not allowed)"
		return nil
	}
	for _, client := range r.dataNodes {
		info := func(ctx context.Context) (string, error) { return client.Info(ctx).Result() }
		r.meter.AddNode(client.Options().Addr, info, nil)
	}
	r.version, err = r.meter.Start(ctx)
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

// sentinelNodes returns what the first Sentinel to answer knows. data holds the
// primary and its replicas. others holds the Sentinels and the replicas that are
// down, which get a proxy but are not read.
func sentinelNodes(ctx context.Context, o redis.UniversalOptions) (data, others []string, err error) {
	for _, addr := range o.Addrs {
		data, others, err = askSentinel(ctx, o, addr)
		if err == nil {
			break
		}
	}
	return data, others, err
}

func askSentinel(ctx context.Context, o redis.UniversalOptions, addr string) (data, others []string, err error) {
	client := redis.NewSentinelClient(endpoint.AdminOptions(redis.UniversalOptions{
		Addrs: []string{addr}, Username: o.SentinelUsername, Password: o.SentinelPassword, TLSConfig: o.TLSConfig,
	}).Simple())
	defer client.Close()
	primary, err := client.Master(ctx, o.MasterName).Result()
	replicas, replicasErr := client.Replicas(ctx, o.MasterName).Result()
	peers, peersErr := client.Sentinels(ctx, o.MasterName).Result()
	data = []string{net.JoinHostPort(primary["ip"], primary["port"])}
	for _, node := range slices.Concat(replicas, peers) {
		nodeAddr := net.JoinHostPort(node["ip"], node["port"])
		if node["flags"] == "slave" {
			data = append(data, nodeAddr)
		} else {
			others = append(others, nodeAddr)
		}
	}
	return data, others, errors.Join(err, replicasErr, peersErr)
}

// Version returns the server's name and version.
func (r *Redis) Version() string { return r.version }

// Stats reads the nodes. Unless UseKeyPrefix was called, that includes the
// keyspace hits and misses of all the server's clients.
func (r *Redis) Stats(ctx context.Context) meter.Stats { return r.meter.Stats(ctx) }

// URL returns the address as a URL, which says cluster=true if it led to a Cluster. It may hold a password.
func (r *Redis) URL() string { return r.url }

// Addrs returns the address of every node, Sentinels included.
func (r *Redis) Addrs() []string { return r.addrs }

// AnnouncesNodes reports whether it is a Sentinel or a Cluster, which tell their clients where to go.
func (r *Redis) AnnouncesNodes() bool { return r.announcesNodes }

// IsCluster reports whether it is a Redis Cluster.
func (r *Redis) IsCluster() bool {
	_, isCluster := r.client.(*redis.ClusterClient)
	return isCluster
}

// Err reports that our lease was lost. It does not wait for the server.
func (r *Redis) Err() error { return r.lease.Err() }

// Close removes our keys, if there are any, and closes the connections.
func (r *Redis) Close() error { return endpoint.HidePasswords(r.cleanup.Run(), r.url) }
