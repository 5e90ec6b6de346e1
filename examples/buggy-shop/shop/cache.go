package shop

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	productTTL = time.Hour
	absentTTL  = 2 * time.Minute
	// absentMarker is cached in place of a product that does not exist.
	absentMarker = "absent"

	// redisTimeout leaves time to ask the database before the client gives up.
	redisTimeout = 200 * time.Millisecond
	// detachedTimeout bounds work that goes on after its client has left.
	detachedTimeout = 10 * time.Second
)

func productKey(id int64) string { return "product:" + strconv.FormatInt(id, 10) }

// writesKey counts a product's recent writes. Fills watch it.
func writesKey(id int64) string { return "writes:" + strconv.FormatInt(id, 10) }

func redisOptions(address string, bugs Bugs) (*redis.Options, error) {
	if !strings.Contains(address, "://") {
		address = "redis://" + address
	}
	options, err := redis.ParseURL(address)
	if err != nil {
		return nil, err
	}
	options.PoolSize = 128
	options.MaxRetries = -1 // the database is the second attempt
	options.DialerRetries = 1

	timeout := redisTimeout
	if bugs.Has(RedisSilent) {
		timeout = 5 * time.Second // as many clients have by default
	}
	options.DialTimeout = timeout
	options.ReadTimeout = timeout
	options.WriteTimeout = timeout
	options.PoolTimeout = timeout
	return options, nil
}

// detach returns a context that does not end when the client hangs up.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), detachedTimeout)
}

// cachedProduct reads a product from Redis, or else from the database.
func (s *Shop) cachedProduct(ctx context.Context, id int64) (product, error) {
	value, err := s.redis.Get(ctx, productKey(id)).Result()
	switch {
	case err == nil:
		return decode(value)
	case errors.Is(err, redis.Nil):
		return s.once(ctx, id, s.rebuild)
	case s.bugs.Has(RedisDown) && !isTimeout(err):
		return product{}, err
	default:
		// Redis has failed, so a fill would only wait for it again.
		return s.once(ctx, id, s.db.product)
	}
}

func isTimeout(err error) bool {
	return os.IsTimeout(err) || errors.Is(err, redis.ErrPoolTimeout)
}

// A loader reads a product that is not in the cache.
type loader func(ctx context.Context, id int64) (product, error)

// once lets concurrent reads of a product share one load.
func (s *Shop) once(ctx context.Context, id int64, load loader) (product, error) {
	if !s.bugs.Has(CancelledFill) {
		// If a load that is slower than the clients' timeout ended with its client, none would ever finish.
		detached, cancel := detach(ctx)
		defer cancel()
		ctx = detached
	}
	if s.bugs.Has(Stampede) {
		return load(ctx, id)
	}
	shared, err, _ := s.flights.Do(productKey(id), func() (any, error) { return load(ctx, id) })
	return shared.(product), err
}

// rebuild reads a product from the database and fills the cache.
//
// A write may commit and delete the key between the query and the fill, which would then cache the old row until
// its TTL. So the fill is a transaction that watches writesKey from before the query, and Redis discards it if a
// write came in between.
func (s *Shop) rebuild(ctx context.Context, id int64) (product, error) {
	if s.bugs.Has(StaleFill) {
		return s.queryAndFill(ctx, id, s.fills.Pipeline())
	}

	conn := s.fills.Conn()
	defer conn.Close()
	err := conn.Do(ctx, "WATCH", writesKey(id)).Err()
	if err != nil {
		return s.db.product(ctx, id)
	}
	defer conn.Do(context.WithoutCancel(ctx), "UNWATCH") // in case there is no fill, whose EXEC would end the watch
	return s.queryAndFill(ctx, id, conn.TxPipeline())
}

func (s *Shop) queryAndFill(ctx context.Context, id int64, fill redis.Pipeliner) (product, error) {
	found, err := s.db.product(ctx, id)
	switch {
	case err == nil:
		fill.Set(ctx, productKey(id), found, s.jitter(productTTL))
	case errors.Is(err, errNotFound) && !s.bugs.Has(AbsentRepeated):
		fill.Set(ctx, productKey(id), absentMarker, s.jitter(absentTTL))
	}
	_, _ = fill.Exec(ctx) // a fill that is lost costs only another miss
	return found, err
}

// jitter adds up to a fifth to a TTL, so that keys that were written together do not expire together.
func (s *Shop) jitter(ttl time.Duration) time.Duration {
	if s.bugs.Has(SameTTL) {
		return ttl
	}
	return ttl + rand.N(ttl/5)
}

// invalidate removes a product from the cache. If Redis fails, it keeps trying after it has returned.
func (s *Shop) invalidate(ctx context.Context, id int64) {
	s.flights.Forget(productKey(id)) // later reads must not share a load that began before the write

	remove := func(ctx context.Context) error {
		pipeline := s.redis.Pipeline()
		if !s.bugs.Has(StaleFill) {
			pipeline.Incr(ctx, writesKey(id))
			pipeline.Expire(ctx, writesKey(id), s.jitter(2*detachedTimeout))
		}
		pipeline.Del(ctx, productKey(id))
		_, err := pipeline.Exec(ctx)
		return err
	}
	if remove(ctx) != nil {
		s.retryInBackground("removing a product from the cache", remove)
	}
}

// MarshalBinary is how go-redis encodes a product.
func (p product) MarshalBinary() ([]byte, error) { return json.Marshal(p) }

func decode(value string) (product, error) {
	if value == absentMarker {
		return product{}, errNotFound
	}
	var found product
	err := json.Unmarshal([]byte(value), &found)
	return found, err
}
