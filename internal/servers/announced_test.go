package servers

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

const serviceName = "shop"

// proxyTheirs treats a Redis as a user's own, of which one node is known. It returns the one address for the service.
func proxyTheirs(t *testing.T, theirs *Redis, node int) (*chaos.RedisProxies, string) {
	proxies := chaos.NewRedisProxies(chaos.RedisProxyConfig{Keys: keystats.New(), RewriteAddresses: true})
	t.Cleanup(func() { check(t, proxies.Close()) })
	check(t, proxies.Connect(t.Context(), theirs.nodes[node].Proxy.Upstream()))
	return proxies, proxies.Nodes()[0].Proxy.Addr()
}

// expectNoneGoesAround cuts the proxies, which leaves the service only the connections that do not pass them.
func expectNoneGoesAround(t *testing.T, theirs *Redis, proxies *chaos.RedisProxies) {
	t.Helper()
	var nodes []*redis.Client
	for i := range theirs.nodes {
		nodes = append(nodes, nodeClient(t, theirs, i))
	}
	connections := func() (count int) {
		for _, node := range nodes {
			count += strings.Count(must(node.ClientList(t.Context()).Result()), " name="+serviceName+" ")
		}
		return count
	}
	if connections() == 0 {
		t.Fatal("CLIENT LIST does not show the service")
	}
	for _, n := range proxies.Nodes() {
		n.Proxy.Cut()
	}
	eventually(t, "no connection of the service is left", func() bool { return connections() == 0 })
	check(t, proxies.Err())
}

func TestAUsersSentinelStaysBehindTheProxiesThroughAFailover(t *testing.T) {
	t.Parallel()
	theirs := newRedis(t, spec.Local, "topology: sentinel, down_after: 30s, master_name: main")
	proxies, entry := proxyTheirs(t, theirs, dataNodes)
	client := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: "main", SentinelAddrs: []string{entry}, ClientName: serviceName,
	})
	defer client.Close()
	fill(t, client, 30)
	check(t, theirs.Sync(t.Context()))

	check(t, theirs.sentinels.Failover(t.Context()))
	newPort := strings.TrimPrefix(theirs.nodes[1].Proxy.Upstream(), "127.0.0.1:")
	eventually(t, "the client has moved to the new primary", func() bool {
		return client.InfoMap(t.Context(), "server").Item("Server", "tcp_port") == newPort
	})
	eventually(t, "every key is there", answers(t, client, 30, 30))
	expectNoneGoesAround(t, theirs, proxies)
}

func TestAUsersClusterStaysBehindTheProxiesThroughAMigration(t *testing.T) {
	t.Parallel()
	theirs, ctx := newRedis(t, spec.Local, "topology: cluster, down_after: 30s"), t.Context()
	proxies, entry := proxyTheirs(t, theirs, 0)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{entry}, ClientName: serviceName})
	defer client.Close()
	const key, slot = "b", 3300 // of the first shard
	check(t, client.Set(ctx, key, "found", 0).Err())
	expectFound := func() {
		t.Helper()
		if got, err := client.Get(ctx, key).Result(); got != "found" {
			t.Fatalf("got %q, %v", got, err)
		}
	}

	from, to := nodeClient(t, theirs, 0), nodeClient(t, theirs, 1)
	fromID, toID := must(from.ClusterMyID(ctx).Result()), must(to.ClusterMyID(ctx).Result())
	host, port, _ := net.SplitHostPort(to.Options().Addr)
	setSlot := func(node *redis.Client, state, id string) {
		check(t, node.Do(ctx, "cluster", "setslot", strconv.Itoa(slot), state, id).Err())
	}
	setSlot(to, "importing", fromID)
	setSlot(from, "migrating", toID)
	check(t, from.Do(ctx, "migrate", host, port, key, 0, 30_000).Err())
	expectFound() // by ASK
	setSlot(to, "node", toID)
	setSlot(from, "node", toID)
	expectFound() // by MOVED
	expectNoneGoesAround(t, theirs, proxies)
}
