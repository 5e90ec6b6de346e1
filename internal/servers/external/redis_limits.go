package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/units"
)

// SpareMemory returns the value of endpoint.SpareMemoryOption in a URL, or 0 without it.
func SpareMemory(address string) (int64, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return 0, errors.New("the Redis URL cannot be read")
	}
	if !u.Query().Has(endpoint.SpareMemoryOption) {
		return 0, nil
	}
	var size units.Size
	err = size.UnmarshalText([]byte(u.Query().Get(endpoint.SpareMemoryOption)))
	if err != nil || size <= 0 {
		return 0, spec.BadChoice("%s in the Redis URL takes a size, such as 512MiB", endpoint.SpareMemoryOption)
	}
	return int64(size), nil
}

// GuardMemory returns a guard of every node that holds data, which works until
// Close. written is what another process has stored for the same run; it counts
// only on nodes that cannot be read.
func (r *Redis) GuardMemory(ctx context.Context, written int64) (*MemoryGuard, error) {
	stated, err := SpareMemory(r.url)
	if err != nil {
		return nil, err
	}
	shares, err := r.keyShares(ctx)
	if err != nil {
		return nil, err
	}
	var nodes []*guardedNode
	for _, client := range r.dataNodes {
		addr := client.Options().Addr
		n := &guardedNode{addr: addr, share: cmp.Or(shares[addr], 1)}
		n.read = func(ctx context.Context) (nodeMemory, error) { return readMemory(ctx, client) }
		n.last, err = n.read(ctx)
		switch {
		case errors.Is(err, errMemoryUnknown) && stated > 0:
			n.last = nodeMemory{used: int64(float64(written) * n.share), limit: stated}
			n.read = func(context.Context) (nodeMemory, error) { return nodeMemory{}, errMemoryUnknown }
		case errors.Is(err, errMemoryUnknown):
			return nil, spec.BadChoice("your Redis at %s does not tell its memory and limit, "+
				"so a run could evict your keys; allow INFO (ACL SETUSER name +info), "+
				"or state what each node has free with ?%s=512MiB in the URL",
				addr, endpoint.SpareMemoryOption)
		case err != nil:
			return nil, fmt.Errorf("reading the memory of your Redis at %s: %w", addr, err)
		}
		nodes = append(nodes, n)
	}

	guard := newMemoryGuard(nodes)
	r.cleanup.Go(guard.watch)
	return guard, nil
}

var errMemoryUnknown = errors.New("the node does not tell its memory")

func readMemory(ctx context.Context, node *redis.Client) (nodeMemory, error) {
	text, err := node.Info(ctx).Result()
	if _, denied := errors.AsType[redis.Error](err); err != nil && !denied {
		return nodeMemory{}, err
	}
	return parseMemory(resp.ParseInfo(text))
}

func parseMemory(about resp.Info) (nodeMemory, error) {
	// With no limit Redis evicts nothing, but the kernel kills it once the machine is full.
	limit := cmp.Or(about.Number("maxmemory"), about.Number("total_system_memory"))
	// Some hosted servers have a limit and leave maxmemory out.
	if about["used_memory"] == "" || about["maxmemory"] == "" || limit == 0 {
		return nodeMemory{}, errMemoryUnknown
	}
	memory := nodeMemory{used: int64(about.Number("used_memory")), limit: int64(limit)}
	for field, value := range about {
		counts, ok := strings.CutPrefix(value, "keys=")
		if ok && strings.HasPrefix(field, "db") {
			count, _, _ := strings.Cut(counts, ",")
			keys, _ := strconv.ParseInt(count, 10, 64) // Redis wrote it
			memory.keys += keys
		}
	}
	return memory, nil
}

// keyShares gives each node of a Cluster its share of the slots. It is empty for any other Redis.
func (r *Redis) keyShares(ctx context.Context) (map[string]float64, error) {
	shares := map[string]float64{}
	cluster, ok := r.client.(*redis.ClusterClient)
	if !ok {
		return shares, nil
	}
	ranges, err := cluster.ClusterSlots(ctx).Result() //nolint:staticcheck // its successor needs Redis 7
	if err != nil {
		return nil, fmt.Errorf("reading the slots of your Redis: %w", err)
	}
	for _, slots := range ranges {
		for _, node := range slots.Nodes {
			shares[node.Addr] += float64(slots.End-slots.Start+1) / spec.ClusterSlots
		}
	}
	return shares, nil
}

// CheckConnections refuses a service whose pools could take more connections to a node than it can spare.
func (r *Redis) CheckConnections(ctx context.Context, pooled int) error {
	// Our own clients load the data, read the figures and guard the memory.
	const ours, defaultMaxClients = 8, 10_000
	for _, node := range r.dataNodes {
		// A node that hides INFO or CONFIG is taken to have the default limit.
		about := resp.ParseInfo(node.Info(ctx, "clients").Val())
		limit := int(about.Number("maxclients"))
		if limit == 0 { // INFO has it only in later versions
			limit, _ = strconv.Atoi(node.ConfigGet(ctx, "maxclients").Val()["maxclients"])
		}
		slots := connectionLimit{
			name: "maxclients", limit: cmp.Or(limit, defaultMaxClients),
			inUse: int(about.Number("connected_clients") + about.Number("cluster_connections")),
		}
		if pooled+ours > slots.spare() {
			return spec.BadChoice("the run may open %d connections to your Redis at %s, which %s; "+
				"lower service.redis.pool_size or service.instances, or use --redis local",
				pooled+ours, node.Options().Addr, slots.describe())
		}
	}
	return nil
}
