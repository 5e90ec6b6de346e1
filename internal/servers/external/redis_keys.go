package external

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// keysPerBatch is how many keys one round trip deals with.
	keysPerBatch = 1000
	// removalTimeout bounds removing our keys at the end of a run.
	removalTimeout = 2 * time.Minute
)

// globSign matches what SCAN would read as part of a pattern.
var globSign = regexp.MustCompile(`[\\*?\[\]]`)

// UseKeyPrefix makes this Redis the cache of a run. It removes the keys under
// prefix, now and again at Close, and touches nothing else.
func (r *Redis) UseKeyPrefix(ctx context.Context, prefix string) error {
	if prefix == "" {
		return errors.New("using your own Redis needs a key prefix")
	}
	if err := r.removeKeys(ctx, prefix); err != nil {
		return err
	}
	r.cleanup.AddWithTimeout(removalTimeout, func(ctx context.Context) error {
		if r.lease != nil {
			return nil // releasing the lease has removed them
		}
		return r.removeKeys(ctx, prefix)
	})
	r.meter.CountKeyspace = false
	return nil
}

// forEachPrimary calls visit for each node that takes writes, all at once.
func (r *Redis) forEachPrimary(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if cluster, ok := r.client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, visit)
	}
	return visit(ctx, r.client.(*redis.Client))
}

// scan visits the keys under prefix, a page at a time. Shards are visited concurrently.
func (r *Redis) scan(ctx context.Context, prefix string, visit func(node *redis.Client, keys []string) error) error {
	pattern := globSign.ReplaceAllString(prefix, `\$0`) + "*"
	return r.forEachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		var cursor uint64
		for {
			keys, next, err := node.Scan(ctx, cursor, pattern, keysPerBatch).Result()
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
func (r *Redis) removeKeys(ctx context.Context, prefix string) error {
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
