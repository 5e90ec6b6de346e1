package target

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"

	"github.com/cachedrill/cachedrill/record"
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

func (b *Breaker) circuit(cooldown time.Duration, healthy func(error) bool) *circuit {
	return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:      cooldown,
		ReadyToTrip:  func(c gobreaker.Counts) bool { return int(c.ConsecutiveFailures) >= b.Failures },
		IsSuccessful: healthy,
	})
}

func (b *Breaker) prepare(in *instance) func(*path) {
	guardRedis, db := b.redisGuard(), b.circuit(b.DBCooldown, answered)
	return func(p *path) {
		if b.Redis {
			p.cache.redis.guard, p.skipped = guardRedis, in.service.counts.of(record.RedisSkipped)
		}
		if !b.Database {
			return
		}
		shed := in.service.counts.of(record.DBShed)
		p.aroundQuery = append(p.aroundQuery, func(next Source) Source {
			return sourceFunc(func(ctx context.Context, id ID) (Product, error) {
				report, err := db.Allow()
				if err != nil {
					shed.Add(1)
					return Product{}, errDBSkipped
				}
				product, err := next.Product(ctx, id)
				report(err)
				return product, err
			})
		})
	}
}

func (b *Breaker) redisGuard() func(node *redis.Client, call func() error) error {
	var circuits sync.Map // by node
	// A Redis that is full refuses writes, and still serves reads.
	healthy := func(err error) bool { return err == nil || errors.Is(err, redis.Nil) || redis.IsOOMError(err) }
	return func(node *redis.Client, call func() error) error {
		c, known := circuits.Load(node)
		if !known {
			c, _ = circuits.LoadOrStore(node, b.circuit(b.RedisCooldown, healthy))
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
