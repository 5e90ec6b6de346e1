package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
)

// demand is the most that any variant asks of the servers. Checking that, and
// not each variant in turn, refuses a scenario before any of it has run.
type demand struct {
	redisBytes       int64
	redisConnections int // to each node
	dbConnections    int
	longestTTL       time.Duration
}

func demandOf(s *scenarios.Scenario, b target.Backends) (d demand) {
	for _, v := range s.Variants {
		config := target.Config{Settings: v.Settings, Backends: b, Later: v.Standby}
		d.redisBytes = max(d.redisBytes, config.Footprint())
		d.redisConnections = max(d.redisConnections, v.Service.Instances*v.Service.Redis.PoolSize)
		d.dbConnections = max(d.dbConnections, v.Database.Connections)
		d.longestTTL = max(d.longestTTL, config.LongestTTL())
	}
	return d
}

// runsCommands reports whether a fault is the user's own command, which may restart or flush Redis.
func runsCommands(s *scenarios.Scenario) bool {
	return slices.ContainsFunc(s.Faults, func(step chaos.Step) bool { return step.Kind() == "exec" })
}

// protectOwnServers comes before anything is written to servers that the user
// runs. It refuses a scenario that they cannot spare the room for, and gives b
// what keeps the service within that room. redis is nil if we started it.
func (l *Runner) protectOwnServers(
	ctx context.Context, st *stage, s *scenarios.Scenario, redis *servers.OwnRedis, b *target.Backends,
) error {
	ownDB := l.dbMode == servers.URL
	if redis == nil && !ownDB {
		return nil
	}
	if !l.swept {
		l.removeLeftovers(ctx, redis) // first, since they take up room
		l.swept = true
	}
	need := demandOf(s, *b)
	if ownDB {
		if err := l.db.CheckConnections(ctx, need.dbConnections); err != nil {
			return err
		}
	}
	if redis != nil {
		guard, err := redis.GuardMemory(ctx, 0)
		if err != nil {
			return err
		}
		if err := guard.Fits(need.redisBytes); err != nil {
			return err
		}
		if err := redis.CheckConnections(ctx, need.redisConnections); err != nil {
			return err
		}
		if err := redis.Claim(ctx, l.tag, need.longestTTL, runsCommands(s)); err != nil {
			return err
		}
		st.health = append(st.health, guard.Err)
		b.Budget, b.BackstopTTL = guard, servers.BackstopTTL(need.longestTTL)
	}
	if ownDB {
		return l.db.Claim(ctx, l.tag)
	}
	return nil
}

// removeLeftovers only warns if it fails, since the run does not depend on it.
func (l *Runner) removeLeftovers(ctx context.Context, redis *servers.OwnRedis) {
	var dead []servers.Tag
	if redis != nil {
		var err error
		dead, err = redis.RemoveLeftovers(ctx)
		l.warn(err)
		for _, tag := range dead {
			l.say(fmt.Sprintf("Removed the keys %s* from your Redis: a killed run left them.", tag.KeyPrefix()))
		}
	}
	if l.dbMode == servers.URL {
		dropped, err := l.db.RemoveLeftovers(ctx, dead)
		l.warn(err)
		for _, tag := range dropped {
			l.say(fmt.Sprintf("Dropped the tables %s* from your database: a killed run left them.", tag.Table()))
		}
	}
}
