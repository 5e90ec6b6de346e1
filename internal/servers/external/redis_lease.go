package external

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

const (
	// leaseTTL outlasts all but the longest TTLs, so that a later run still finds
	// the lease. The time that it has left tells when it was last renewed.
	leaseTTL = 7 * 24 * time.Hour
	// backstopMargin is how much longer than any real TTL the backstop is. Every
	// quarter of it, the backstops are renewed.
	backstopMargin = time.Hour
)

// leaseKey lies outside the tag's prefix, so that it is still there if we are
// killed while removing the keys.
func (t Tag) leaseKey() string { return keyNamespace + "claim:" + string(t) }

// BackstopTTL is the TTL to give keys that should not expire during the run, so
// that they still go if we are killed. It is longer than longestTTL, the longest
// of all other keys, which is how AcquireLease knows which keys to renew.
func BackstopTTL(longestTTL time.Duration) time.Duration { return longestTTL + backstopMargin }

// AcquireLease marks the tag's keys as those of a running command, and keeps those
// with a BackstopTTL from expiring. Close removes the keys, and then the lease.
// Losing the lease stops the run, unless mayLoseData says that a fault can cause that.
func (r *Redis) AcquireLease(ctx context.Context, tag Tag, longestTTL time.Duration, mayLoseData bool) error {
	if err := r.client.Set(ctx, tag.leaseKey(), thisHolder(), leaseTTL).Err(); err != nil {
		return fmt.Errorf("writing %s to your Redis: %w", tag.leaseKey(), err)
	}
	// Cleanup runs in reverse, so the lease is still renewed while the keys are removed.
	r.lease = startHeartbeat(&r.cleanup, func(ctx context.Context) error { return r.renewLease(ctx, tag, mayLoseData) })
	r.cleanup.AddWithTimeout(removalTimeout, func(ctx context.Context) error {
		if r.keepKeys {
			return nil
		}
		return r.removeLeased(ctx, tag)
	})
	r.cleanup.Every(backstopMargin/4, func(ctx context.Context) {
		_ = r.renewBackstops(ctx, tag, longestTTL) // the margin allows for two more tries
	})
	return nil
}

func (r *Redis) renewLease(ctx context.Context, tag Tag, mayLoseData bool) error {
	// The holder is written again because the last to write it may have left a named service.
	found, err := r.client.SetXX(ctx, tag.leaseKey(), thisHolder(), leaseTTL).Result()
	switch {
	case err != nil || found:
		return err
	case mayLoseData:
		// The service is filling the cache again, and those keys need a lease too.
		return r.client.Set(ctx, tag.leaseKey(), thisHolder(), leaseTTL).Err()
	}
	return lifecycle.Permanent(errors.New("this run's keys were removed from your Redis"))
}

func (r *Redis) removeLeased(ctx context.Context, tag Tag) error {
	if err := r.removeKeys(ctx, tag.KeyPrefix()); err != nil {
		return err
	}
	return r.client.Unlink(ctx, tag.leaseKey()).Err()
}

// renewBackstops gives a new BackstopTTL to each key that has one.
func (r *Redis) renewBackstops(ctx context.Context, tag Tag, longestTTL time.Duration) error {
	return r.scan(ctx, tag.KeyPrefix(), func(node *redis.Client, keys []string) error {
		pipe := node.Pipeline()
		ttls := make([]*redis.DurationCmd, len(keys))
		for i, key := range keys {
			ttls[i] = pipe.PTTL(ctx, key)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		for i, key := range keys {
			if ttls[i].Val() > longestTTL {
				pipe.PExpire(ctx, key, BackstopTTL(longestTTL))
			}
		}
		_, err := pipe.Exec(ctx)
		return err
	})
}

func (r *Redis) readLease(ctx context.Context, tag Tag) (lease, error) {
	pipe := r.client.Pipeline()
	holder, left := pipe.Get(ctx, tag.leaseKey()), pipe.PTTL(ctx, tag.leaseKey())
	_, err := pipe.Exec(ctx)
	notALease := redis.HasErrorPrefix(err, "WRONGTYPE") || err == nil && left.Val() < 0
	if errors.Is(err, redis.Nil) || notALease {
		return lease{}, nil
	}
	return lease{holder: holder.Val(), age: leaseTTL - left.Val()}, err
}
