package system

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

var errExpireNeedsRedis = errors.New("expire needs the address of your Redis, in target.metrics.redis or proxies.redis")

func isExpire(step chaos.Step) bool { return step.Expire != nil }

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

// Enable implements chaos.Service. It is never called: the fault is refused before any load.
func (*userService) Enable(context.Context, string) error { return errors.ErrUnsupported }

// Restart implements chaos.Service. The time to stop counts towards down.
func (u *userService) Restart(ctx context.Context, down time.Duration) error {
	startAt := time.Now().Add(down)
	// What the old process has counted since the last interval must be read before it is gone.
	if u.processes != nil {
		u.readProcesses(ctx)
	}
	if u.scraper != nil {
		done := u.scraper.WatchRestart(u.outlivesMetrics(context.WithoutCancel(ctx), u.child.Load()))
		defer done()
	}
	// If the run ends meanwhile, Close waits for this call of stopService.
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		u.stopService()
	}()
	select {
	case <-stopped:
	case <-ctx.Done():
	}
	if !lifecycle.Sleep(ctx, time.Until(startAt)) {
		return ctx.Err()
	}
	return u.startService(ctx)
}
