package servers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// claimTTL outlasts all but the longest TTLs, so that a later run still finds
	// the claim. The time that it has left tells when it was last renewed.
	claimTTL = 7 * 24 * time.Hour
	// backstopMargin is how much longer than any real TTL the backstop is. Every
	// quarter of it, the backstops are renewed.
	backstopMargin = time.Hour
)

// claimKey lies outside the tag's prefix, so that it is still there if we are
// killed while removing the keys.
func (t Tag) claimKey() string { return keyNamespace + "claim:" + string(t) }

// BackstopTTL is the TTL for keys that should stay as long as the run does, if
// no other key's is over longestTTL. Claim tells the two apart by that.
func BackstopTTL(longestTTL time.Duration) time.Duration { return longestTTL + backstopMargin }

// Claim marks the tag's keys as those of a running command, and keeps those
// with a BackstopTTL from expiring. Close removes the keys, and then the claim.
// Losing the claim stops the run, unless mayLoseData says that a fault can cause that.
func (r *OwnRedis) Claim(ctx context.Context, tag Tag, longestTTL time.Duration, mayLoseData bool) error {
	if err := r.client.Set(ctx, tag.claimKey(), thisHolder(), claimTTL).Err(); err != nil {
		return fmt.Errorf("writing %s to your Redis: %w", tag.claimKey(), err)
	}
	r.claim = startHeartbeat(func(ctx context.Context) error { return r.renewClaim(ctx, tag, mayLoseData) })
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for {
			select {
			case <-time.After(backstopMargin / 4):
				_ = r.renewBackstops(renewing, tag, longestTTL) // the margin allows for two more tries
			case <-renewing.Done():
				return
			}
		}
	})
	r.cleanup.add(func() error {
		defer r.claim.stop()
		stopRenewing()
		renewer.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), startLimit)
		defer cancel()
		return r.removeClaimed(ctx, tag)
	})
	return nil
}

func (r *OwnRedis) renewClaim(ctx context.Context, tag Tag, mayLoseData bool) error {
	found, err := r.client.PExpire(ctx, tag.claimKey(), claimTTL).Result()
	switch {
	case err != nil || found:
		return err
	case mayLoseData:
		// The service is filling the cache again, and those keys need a claim too.
		return r.client.Set(ctx, tag.claimKey(), thisHolder(), claimTTL).Err()
	}
	return permanentError{errors.New("this run's keys were removed from your Redis")}
}

func (r *OwnRedis) removeClaimed(ctx context.Context, tag Tag) error {
	if err := r.removeKeys(ctx, tag.KeyPrefix()); err != nil {
		return err
	}
	return r.client.Unlink(ctx, tag.claimKey()).Err()
}

// renewBackstops gives a new BackstopTTL to each key that has one.
func (r *OwnRedis) renewBackstops(ctx context.Context, tag Tag, longestTTL time.Duration) error {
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

func (r *OwnRedis) readClaim(ctx context.Context, tag Tag) (claim, error) {
	pipe := r.client.Pipeline()
	holder, left := pipe.Get(ctx, tag.claimKey()), pipe.PTTL(ctx, tag.claimKey())
	_, err := pipe.Exec(ctx)
	if errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "WRONGTYPE") || err == nil && left.Val() < 0 {
		return claim{}, nil // it has just gone, or is not a claim at all
	}
	return claim{holder: holder.Val(), silence: claimTTL - left.Val()}, err
}
