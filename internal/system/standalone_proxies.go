package system

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// serverAbilities says which faults the proxies allow, and the Redis if the run starts it.
func (s *standalone) serverAbilities() chaos.Abilities {
	can := s.scenario.Proxies.Abilities()
	if s.scenario.Proxies.Redis.StartsRedis() {
		can.Redis = servers.Abilities(s.ownRedisMode(), s.variant.Redis, "").Redis
	}
	return can
}

// ownRedisMode is where the Redis that the run starts comes from. A shard that starts none,
// or a check that has chosen none, assumes a real one.
func (s *standalone) ownRedisMode() string {
	if s.provider.redisMode == "" {
		return spec.Local
	}
	return s.provider.redisMode
}

// startProxies starts the proxies, and the Redis if the scenario names none, and sets s.targets.
func (s *standalone) startProxies(ctx context.Context) error {
	proxies := s.scenario.Proxies
	outlivesRun := func(v scenarios.Variant) bool { return len(v.Target.Command) == 0 }
	if s.run.First && proxies.Any() && slices.ContainsFunc(s.scenario.Variants, outlivesRun) {
		s.warn(errors.New("the proxies stop when each run ends, " +
			"and a service pointed at them then loses its Redis or database"))
	}
	proxies.ReservePorts()
	proxy.Reserve(s.origin.Port())
	s.targets = &chaos.Targets{}
	if proxies.Redis != nil {
		if err := s.startRedisProxies(ctx, proxies.Redis); err != nil {
			return err
		}
	}
	stop, err := proxies.Start(s.targets)
	if err != nil {
		return err
	}
	s.onClose(stop)
	s.targets.Seed, s.targets.Dir = s.scenario.Seed, s.scenario.Document.Dir
	return nil
}

func (s *standalone) startRedisProxies(ctx context.Context, route *chaos.RedisRoute) error {
	config := chaos.RedisProxyConfig{Listen: route.Listen, Keys: keystats.New(), TTLScale: route.TTLScale}
	if route.StartsRedis() {
		return s.startOwnRedis(ctx, config)
	}
	upstream, err := redisUpstream(route)
	if err != nil {
		return AsInputError(err)
	}
	config.TLS, config.RewriteAddresses = upstream.TLS, true
	proxies := chaos.NewRedisProxies(config)
	s.onClose(func() { s.warn(proxies.Close()) })
	if err := proxies.Connect(ctx, upstream.Addrs[0]); err != nil {
		return err
	}
	s.targets = proxies.Targets()
	s.health = append(s.health, proxies.Err)
	return nil
}

// redisUpstream reads the upstream of a route that has one.
func redisUpstream(route *chaos.RedisRoute) (endpoint.Seeds, error) {
	address, err := route.Address()
	if err != nil {
		return endpoint.Seeds{}, err
	}
	seeds, err := endpoint.RedisAt(address).Seeds()
	if err != nil {
		return endpoint.Seeds{}, err
	}
	return seeds, route.CheckLeadsTo(seeds.Addrs[0])
}

func (s *standalone) startOwnRedis(ctx context.Context, config chaos.RedisProxyConfig) error {
	mode := s.ownRedisMode()
	redis, err := servers.StartRedisBehind(ctx, config, mode, s.variant.Redis, "")
	if err != nil {
		return choiceAsInputError(err)
	}
	s.onClose(func() { s.warn(redis.Close()) })
	s.ownRedis, s.targets = redis, servers.NewTargets(redis, nil)
	s.health = append(s.health, redis.Err)
	env := &s.info.Environment
	env.Redis, env.Versions["redis"] = mode, redis.Version()
	if mode == spec.Embedded {
		s.info.Notes = append(s.info.Notes, "Redis is an embedded imitation, which is slower than a real one and "+
			"lacks some options of its commands and some Lua libraries. For a real one: make servers")
	}
	return nil
}

// reportTTLScale notes that TTLs were shortened. If none was, the run did not test what the
// scenario says, and is invalid.
func (s *standalone) reportTTLScale() {
	route := s.scenario.Proxies.Redis
	if route == nil || route.TTLScale == 1 || !s.isFirstShard() {
		return
	}
	scaled, err := s.targets.RedisProxies.ScaledTTLs()
	if err != nil {
		s.addProblem(err)
		return
	}
	const note = "The proxy multiplied %d TTLs that the service wrote by %v (proxies.redis.ttl_scale)."
	s.addNote(fmt.Sprintf(note, scaled, route.TTLScale))
	if s.targets.Keys.Counts()[record.ExpiredMisses] == 0 {
		s.addNote("No lookup was seen to miss because a TTL had run out. " +
			"Unless the service refreshes its keys early, lower ttl_scale or lengthen the run.")
	}
}
