package system

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/internal/secret"
)

var errExpireNeedsRedis = errors.New("expire needs the address of your Redis, in target.metrics.redis or proxies.redis")

// An expiry holds the hottest keys of each fault that expired them.
type expiry struct {
	mu     sync.Mutex
	played []*keystats.Expiry
}

func isExpire(step chaos.Step) bool { return step.Expire != nil }

// namesKeys reports whether the scenario says which Redis key holds each of its own.
func (u *userService) namesKeys() bool { return strings.Contains(u.target.RedisKey, "{key}") }

func (u *userService) checkExpireHasRedis() error {
	i := slices.IndexFunc(u.scenario.Faults, isExpire)
	address, _ := secret.Expand(u.target.Metrics.Redis)
	if i < 0 || address != "" || u.scenario.Proxies.Redis != nil {
		return nil
	}
	return u.variant.ErrorAt(errExpireNeedsRedis, "faults", strconv.Itoa(i))
}

// Expire implements chaos.Service.
func (u *userService) Expire(ctx context.Context, keys []string) error {
	_, err := u.ExpireNamed(ctx, keys)
	return err
}

// ExpireNamed implements chaos.KeyExpirer. It touches only the keys that target.redis_key names.
func (u *userService) ExpireNamed(ctx context.Context, keys []string) (int, error) {
	var names []string
	for _, key := range keys {
		names = append(names, strings.ReplaceAll(u.target.RedisKey, "{key}", key))
	}
	existed, err := u.expireKeys(ctx, u.redis.Database(), names)
	if err == nil && existed == 0 {
		return 0, fmt.Errorf("none of the keys, such as %q, was in Redis; is target.redis_key right?", names[0])
	}
	return existed, err
}

// ExpireHottest implements chaos.KeyExpirer. Its errors show no key.
func (u *userService) ExpireHottest(ctx context.Context, n int) (int, error) {
	if doubt := u.redisWire.doubt(); doubt != "" {
		return 0, fmt.Errorf("the hottest keys are unknown, as %s; or name them with target.redis_key", doubt)
	}
	hottest, err := u.targets.Keys.BeginExpiry(n)
	if err != nil {
		return 0, fmt.Errorf("%w; target.redis_key can name them", err)
	}
	var existed int
	for database, names := range byDatabase(hottest.Keys) {
		found, err := u.expireKeys(ctx, database, names)
		if err != nil {
			return 0, err
		}
		existed += found
	}
	if existed == 0 {
		return 0, errors.New("none of the hottest keys was in Redis, so the fault hit nothing")
	}
	hottest.Done()
	u.expiry.mu.Lock()
	defer u.expiry.mu.Unlock()
	u.expiry.played = append(u.expiry.played, hottest)
	return existed, nil
}

// expireKeys has the wire, if it can be read, show which keys outlived their expiry.
func (u *userService) expireKeys(ctx context.Context, database int, names []string) (existed int, err error) {
	if u.redisWire == nil || u.redisWire.doubt() != "" {
		return u.redis.Expire(ctx, database, names, nil)
	}
	watch := u.targets.Keys.WatchMisses(database, names)
	defer watch.Stop()
	return u.redis.Expire(ctx, database, names, watch.Missed)
}

func byDatabase(keys []keystats.Key) map[int][]string {
	names := map[int][]string{}
	for _, key := range keys {
		names[key.Database] = append(names[key.Database], key.Name)
	}
	return names
}

// checkExpiryFelt fails if the service never missed the keys that were hot until they expired.
func (u *userService) checkExpiryFelt() error {
	u.expiry.mu.Lock()
	defer u.expiry.mu.Unlock()
	for i, hottest := range u.expiry.played {
		if hottest.Felt() {
			continue
		}
		which := "that fault"
		if len(u.expiry.played) > 1 {
			which = fmt.Sprintf("expire fault %d of %d", i+1, len(u.expiry.played))
		}
		return fmt.Errorf("no lookup missed one of the hottest keys after they expired, so %s hit nothing", which)
	}
	return nil
}
