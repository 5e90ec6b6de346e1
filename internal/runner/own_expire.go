package runner

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/loadgen"
)

// Expire implements chaos.Service, by name alone.
func (o *ownService) Expire(ctx context.Context, keys []string, top int64) (err error) {
	if len(keys) == 0 {
		if keys, err = o.mostPopular(top); err != nil {
			return err
		}
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = strings.ReplaceAll(o.RedisKey, "{key}", key)
	}
	existed, err := o.redis.Expire(ctx, names)
	if err == nil && existed == 0 {
		return fmt.Errorf("none of the keys, such as %q, was in Redis; is target.redis_key right?", names[0])
	}
	return err
}

// mostPopular gives the first keys of the first key file, or else IDs from 1.
func (o *ownService) mostPopular(top int64) (keys []string, err error) {
	for _, stream := range o.traffic {
		if stream.Keys.File != "" {
			keys, err = loadgen.ReadKeys(stream.Keys.File)
			return keys[:min(int64(len(keys)), top)], err
		}
	}
	for id := range top {
		keys = append(keys, strconv.FormatInt(id+1, 10))
	}
	return keys, nil
}
