package system

import (
	"context"
	"errors"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A Session is a user's service that has been started once for a series of experiments, and not for one
// recorded run. Its caller sends the requests and reads the proxies itself.
type Session struct {
	Info    Info
	service *userService
}

var errNoRedisLogin = errors.New("cachedrill cannot log in to your Redis; give its URL, with any password")

// Open starts the proxies and the service of a prepared scenario's first variant. It must have a Redis proxy.
func (p *Provider) Open(ctx context.Context, s *scenarios.Scenario, run Run) (*Session, error) {
	v := s.Variants[0]
	service := &userService{standalone: standalone{base: newBase(p, s, v), target: v.Target}}
	info, err := service.Start(ctx, run)
	if err != nil {
		service.Close()
		return nil, err
	}
	return &Session{Info: info, service: service}, nil
}

// Close stops all that Open started.
func (s *Session) Close() { s.service.Close() }

// Driver gives what carries requests to the service.
func (s *Session) Driver() loadgen.Driver { return s.service.Driver() }

// Targets gives the proxies, and what they have read.
func (s *Session) Targets() *chaos.Targets { return s.service.targets }

// Err reports a service or server that has died unasked.
func (s *Session) Err() error {
	for _, check := range s.service.health {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// CanRestart reports whether the session started the service.
func (s *Session) CanRestart() bool { return len(s.service.command) > 0 }

// Restart stops the service if it still runs, and returns when it serves again.
func (s *Session) Restart(ctx context.Context) error { return s.service.Restart(ctx, 0) }

// RedisDoubt says why the Redis proxy's figures cannot be trusted so far, or is empty if they can.
func (s *Session) RedisDoubt() string { return s.service.redisWire.doubt() }

// DatabaseDoubt is RedisDoubt for the database's proxy, which there must be.
func (s *Session) DatabaseDoubt() string { return s.service.databaseWire.doubt() }

// PlayFault applies a fault at its time after start, and returns its record once it has been undone.
func (s *Session) PlayFault(ctx context.Context, start time.Time, step chaos.Step) (played record.Fault) {
	timeline := chaos.Timeline{
		Steps: []chaos.Step{step}, Targets: s.Targets(), Ended: func(f record.Fault) { played = f },
	}
	timeline.Play(ctx, start)
	return played
}

// HoldNewDatabaseConnections keeps new clients of the database's proxy waiting; see Proxy.HoldNewConnections.
func (s *Session) HoldNewDatabaseConnections() (drop, undo func()) {
	return s.Targets().Database.Proxy.HoldNewConnections()
}

// MayExpire reports whether Expire is allowed.
func (s *Session) MayExpire() bool {
	return s.service.provider.AllowExpire || s.service.ownRedis != nil
}

// Expire removes keys from Redis.
func (s *Session) Expire(ctx context.Context, keys []keystats.Key) error {
	switch {
	case !s.MayExpire():
		return errors.New("expiring keys in your own Redis needs --allow-expire")
	case s.service.redis == nil:
		return errNoRedisLogin
	}
	for database, names := range byDatabase(keys) {
		if _, err := s.service.expireKeys(ctx, database, names); err != nil {
			return err
		}
	}
	return nil
}

// TimesToLive asks Redis how long each key has left. A key with no TTL has 0, and one that is gone is left out.
func (s *Session) TimesToLive(ctx context.Context, keys []keystats.Key) (map[keystats.Key]time.Duration, error) {
	if s.service.redis == nil {
		return nil, errNoRedisLogin
	}
	all := map[keystats.Key]time.Duration{}
	for database, names := range byDatabase(keys) {
		found, err := s.service.redis.TimesToLive(ctx, database, names)
		if err != nil {
			return nil, err
		}
		for name, left := range found {
			all[keystats.Key{Database: database, Name: name}] = left
		}
	}
	return all, nil
}
