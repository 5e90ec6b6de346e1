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
	"github.com/cachedrill/cachedrill/record"
)

var errExpireNeedsRedis = errors.New("expire needs the address of your Redis, in target.metrics.redis or proxies.redis")

// An expiry is what the wire had counted when the hottest keys last expired.
type expiry struct {
	mu           sync.Mutex
	happened     bool
	missesBefore int64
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

// Expire implements chaos.Service. It touches only the keys that target.redis_key names.
func (u *userService) Expire(ctx context.Context, keys []string) error {
	var names []string
	for _, key := range keys {
		names = append(names, strings.ReplaceAll(u.target.RedisKey, "{key}", key))
	}
	existed, err := u.redis.Expire(ctx, names)
	if err == nil && existed == 0 {
		return fmt.Errorf("none of the keys, such as %q, was in Redis; is target.redis_key right?", names[0])
	}
	return err
}

// ExpireHottest implements chaos.KeyExpirer. Its errors show no key.
func (u *userService) ExpireHottest(ctx context.Context, n int) error {
	if doubt := u.redisWire.doubt(); doubt != "" {
		return fmt.Errorf("the hottest keys are unknown, as %s; or name them with target.redis_key", doubt)
	}
	u.expiry.mu.Lock()
	defer u.expiry.mu.Unlock()
	missesBefore := u.targets.Keys.Counts()[record.RedisMisses]
	var existed int
	for database, names := range byDatabase(u.targets.Keys.Hottest(n)) {
		found, err := u.redis.ExpireIn(ctx, database, names)
		if err != nil {
			return err
		}
		existed += found
	}
	if existed == 0 {
		return errors.New("none of the hottest keys was in Redis, so the fault hit nothing")
	}
	u.expiry.happened, u.expiry.missesBefore = true, missesBefore
	return nil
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
	if u.expiry.happened && u.targets.Keys.Counts()[record.RedisMisses] == u.expiry.missesBefore {
		return errors.New("no lookup missed after the hottest keys expired, so that fault hit nothing")
	}
	return nil
}
