package cache

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// Breaker stops calling a server that keeps failing, and lets one call through
// after each cooldown to see whether it is back. Each Redis node has a breaker
// of its own, so that a Cluster loses one shard and not all.
type Breaker struct {
	Redis         bool          `yaml:"redis" default:"true" doc:"Guard calls to Redis."`
	Database      bool          `yaml:"database" default:"true" doc:"Guard reads from the database."`
	Failures      int           `yaml:"failures" default:"5" min:"1" max:"1M" doc:"Failures in a row that open it."`
	RedisCooldown time.Duration `yaml:"redis_cooldown" default:"50ms" min:"1ms" max:"10m" doc:"How long Redis is left alone before a trial call."`
	DBCooldown    time.Duration `yaml:"db_cooldown" default:"250ms" min:"1ms" max:"10m" doc:"How long the database is left alone before a trial read."`
	RedisSlow     time.Duration `yaml:"redis_slow" max:"1m" doc:"A Redis call slower than this counts as a failure, though its answer is used; 0s means never."`
}

var (
	errRedisSkipped = errors.New("the breaker on Redis is open")
	errDBSkipped    = errors.New("the breaker on the database is open")
	errSlow         = errors.New("answered too slowly")
)

type circuit = gobreaker.TwoStepCircuitBreaker[struct{}]

func (b Breaker) newCircuit(cooldown time.Duration, isSuccess func(error) bool) *circuit {
	return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:      cooldown,
		ReadyToTrip:  func(c gobreaker.Counts) bool { return int(c.ConsecutiveFailures) >= b.Failures },
		IsSuccessful: isSuccess,
	})
}

func (Breaker) configure(*store) {}

func (b Breaker) prepare(*instance) installer {
	redisGuard, dbCircuit := b.newRedisGuard(), b.newCircuit(b.DBCooldown, catalog.Answered)
	return func(p *path) {
		if b.Redis {
			p.store.redis.guard = redisGuard
			skipped := p.counter(record.RedisSkipped)
			p.onRedisError = append(p.onRedisError, func(ctx context.Context, err error) {
				if errors.Is(err, errRedisSkipped) {
					countRequest(ctx, skipped)
				}
			})
		}
		if b.Database {
			p.queryLayers.add(dbGuard(dbCircuit, p.counter(record.DBShed)))
		}
	}
}

func dbGuard(c *circuit, shed *atomic.Int64) layer {
	return func(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
		report, err := c.Allow()
		if err != nil {
			shed.Add(1)
			return catalog.Product{}, errDBSkipped
		}
		product, err := next(ctx, id)
		report(err)
		return product, err
	}
}

func (b Breaker) newRedisGuard() func(node *redis.Client, call func() error) error {
	var circuits sync.Map // by node
	// A Redis that is full refuses writes, and still serves reads.
	isSuccess := func(err error) bool { return err == nil || errors.Is(err, redis.Nil) || redis.IsOOMError(err) }
	return func(node *redis.Client, call func() error) error {
		c, known := circuits.Load(node)
		if !known {
			c, _ = circuits.LoadOrStore(node, b.newCircuit(b.RedisCooldown, isSuccess))
		}
		report, err := c.(*circuit).Allow()
		if err != nil {
			return errRedisSkipped
		}
		began := time.Now()
		err = call()
		if b.RedisSlow > 0 && time.Since(began) > b.RedisSlow {
			report(errSlow)
		} else {
			report(err)
		}
		return err
	}
}
