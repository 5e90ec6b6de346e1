package system

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers/external"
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

func demandOf(s *scenarios.Scenario, b target.Backends) (d demand, _ error) {
	for _, v := range s.Variants {
		config, err := configAtStart(s, v)
		if err != nil {
			return demand{}, err
		}
		config.Backends = b
		d.redisBytes = max(d.redisBytes, config.Footprint())
		toDB, toRedis := config.Connections()
		d.redisConnections = max(d.redisConnections, toRedis)
		d.dbConnections = max(d.dbConnections, toDB)
		d.longestTTL = max(d.longestTTL, config.LongestTTL())
	}
	return d, nil
}

// protectUserServers comes before anything is written to a Redis or database that the user
// runs. It refuses a scenario that they cannot spare the room for, and takes a lease on our
// names, so that a later run can clean up if this one is killed. redis is nil if we started it.
func (r *reference) protectUserServers(ctx context.Context, redis *external.Redis) error {
	p := r.provider
	db := p.db.External()
	if redis == nil && db == nil {
		return nil
	}
	if !p.removedLeftovers && !p.joinsOthers() {
		p.removeLeftovers(ctx, redis) // first, since they take up room
		p.removedLeftovers = true
	}
	need, err := demandOf(r.scenario, r.unproxied)
	if err != nil {
		return AsInputError(err)
	}
	if p.joinsOthers() {
		need.redisBytes = 0 // the keys are there already
	}
	if db != nil {
		if err := db.CheckConnections(ctx, need.dbConnections); err != nil {
			return err
		}
	}
	if redis != nil {
		if err := r.protectUserRedis(ctx, redis, need); err != nil {
			return err
		}
	}
	if db != nil {
		return db.AcquireLease(ctx, p.tag)
	}
	return nil
}

// protectUserRedis also gives the service a memory budget, and a TTL for every key that would have none.
func (r *reference) protectUserRedis(ctx context.Context, redis *external.Redis, need demand) error {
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
	// The user's own command may restart or flush Redis.
	runsCommands := slices.ContainsFunc(r.scenario.Faults, func(step chaos.Step) bool { return step.Exec != nil })
	mayLoseData := runsCommands || r.provider.member != nil // and a named service outlives its Redis
	if err := redis.AcquireLease(ctx, r.provider.tag, need.longestTTL, mayLoseData); err != nil {
		return err
	}
	r.health = append(r.health, guard.Err)
	r.unproxied.Budget, r.unproxied.BackstopTTL = guard, external.BackstopTTL(need.longestTTL)
	return nil
}

// removeLeftovers removes what killed runs left on a user's servers. It only warns if
// that fails, since the run does not depend on it.
func (p *Provider) removeLeftovers(ctx context.Context, redis *external.Redis) {
	var dead []external.Tag
	if redis != nil {
		var err error
		dead, err = redis.RemoveLeftovers(ctx)
		p.Warn(err)
		for _, tag := range dead {
			fmt.Fprintf(p.Log, "Removed the keys %s* from your Redis: a killed run left them.\n", tag.KeyPrefix())
		}
	}
	if db := p.db.External(); db != nil {
		dropped, err := db.RemoveLeftovers(ctx, dead)
		p.Warn(err)
		for _, tag := range dropped {
			fmt.Fprintf(p.Log, "Dropped the tables %s* from your database: a killed run left them.\n", tag.Table())
		}
	}
}
