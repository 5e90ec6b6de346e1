package external

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// shortestTTL is the least that Redis counts as an expiry. With 0 it deletes the key.
const shortestTTL = time.Millisecond

// Database is the number of the database that the URL names.
func (r *Redis) Database() int {
	if single, hasDatabases := r.client.(*redis.Client); hasDatabases {
		return single.Options().DB
	}
	return 0
}

// clientOf returns a client of a database, and what to call when it is no longer needed.
func (r *Redis) clientOf(database int) (client redis.UniversalClient, release func(), err error) {
	if database == r.Database() {
		return r.client, func() {}, nil
	}
	options, err := endpoint.Redis{URL: r.url}.Options()
	if err != nil {
		return nil, nil, err
	}
	options.DB = database
	client = redis.NewUniversalClient(endpoint.AdminOptions(*options))
	return client, func() { _ = client.Close() }, nil
}

// TimesToLive returns how long each of the named keys of a database has left. A key with no TTL has 0,
// and one that does not exist is left out.
func (r *Redis) TimesToLive(ctx context.Context, database int, keys []string) (map[string]time.Duration, error) {
	const noTTL, noKey = -1, -2
	client, release, err := r.clientOf(database)
	if err != nil {
		return nil, err
	}
	defer release()
	times := map[string]time.Duration{}
	for _, key := range keys {
		left, err := client.PTTL(ctx, key).Result()
		switch {
		case err != nil:
			return nil, fmt.Errorf("reading TTLs: %w", err)
		case left == noTTL:
			times[key] = 0
		case left != noKey:
			times[key] = left
		}
	}
	return times, nil
}

// Expire makes the named keys of a database expire within a millisecond, and returns how many of them existed.
//
// A service that renews the TTL on each read keeps a hot key alive through that millisecond. Redis cannot tell
// such a key from one that expired and was filled again, but a fill comes after a miss. So if missed is given,
// and can say whether the service has missed a key since this call began, the keys that survived are deleted.
func (r *Redis) Expire(
	ctx context.Context, database int, keys []string, missed func(key string) bool,
) (existed int, err error) {
	client, release, err := r.clientOf(database)
	if err != nil {
		return 0, err
	}
	defer release()
	expiring, err := keysThatAnswer(ctx, client, keys, "PEXPIRE", shortestTTL.Milliseconds())
	if err == nil && missed != nil {
		err = deleteSurvivors(ctx, client, expiring, missed)
	}
	if err != nil {
		return 0, fmt.Errorf("expiring keys: %w", err)
	}
	return len(expiring), nil
}

// deleteSurvivors asks Redis before it asks missed, so that the miss behind any fill has been seen by then.
func deleteSurvivors(ctx context.Context, client redis.UniversalClient, keys []string, missed func(string) bool) error {
	lifecycle.Sleep(ctx, 2*shortestTTL)
	present, err := keysThatAnswer(ctx, client, keys, "EXISTS")
	if err != nil {
		return err
	}
	_, err = keysThatAnswer(ctx, client, slices.DeleteFunc(present, missed), "PEXPIRE", 0)
	return err
}

// keysThatAnswer sends a command for each key, and returns those for which the reply was 1.
func keysThatAnswer(
	ctx context.Context, client redis.UniversalClient, keys []string, command string, arguments ...int64,
) (found []string, err error) {
	for batch := range slices.Chunk(keys, keysPerBatch) {
		pipe := client.Pipeline()
		for _, key := range batch {
			words := []any{command, key}
			for _, argument := range arguments {
				words = append(words, argument)
			}
			pipe.Do(ctx, words...)
		}
		replies, err := pipe.Exec(ctx)
		if err != nil {
			return nil, err
		}
		for i, reply := range replies {
			if reply.(*redis.Cmd).Val() == int64(1) {
				found = append(found, batch[i])
			}
		}
	}
	return found, nil
}
