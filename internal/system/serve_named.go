package system

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/scenarios"
)

// Processes of `cachedrill serve --name` form one service on a user's own servers. The first starts as any
// other serve does. The rest take its tag and load nothing, and only the last to stop removes anything.

// join makes this process a member of the named service. It comes after chooseServers.
func (p *Provider) join(ctx context.Context, s *scenarios.Scenario, name string) error {
	if err := external.CheckServiceName(name); err != nil {
		return AsInputError(fmt.Errorf("--name: %w", err))
	}
	if p.redisMode != spec.URL || p.dbMode != spec.URL {
		return AsInputError(errors.New("--name needs servers that outlast each process; give URLs for --redis and --db"))
	}
	if err := p.startDatabase(ctx, s); err != nil {
		return err
	}
	settings, err := json.Marshal([]any{s.Variants[0].Settings, s.Variants[0].Standby})
	if err != nil {
		return err
	}
	p.member, err = p.db.External().Join(ctx, name, fmt.Sprintf("%x", sha256.Sum256(settings)))
	if err != nil {
		return choiceAsInputError(err)
	}
	p.tag = p.member.Tag
	verb := "Starting"
	if p.joinsOthers() {
		verb = "Joining"
	}
	fmt.Fprintf(p.Log, "%s the service %q, with keys %s* and tables %s*\n", verb, name, p.tag.KeyPrefix(), p.tag.Table())
	return nil
}

// joinsOthers reports whether the keys and tables were loaded by another process, which is serving them.
func (p *Provider) joinsOthers() bool { return p.member != nil && !p.member.First }

// startRedis starts an empty Redis, or connects to that of the service which this process joins.
func (r *reference) startRedis(ctx context.Context) (redis *servers.Redis, err error) {
	p := r.provider
	if p.joinsOthers() {
		redis, err = servers.JoinRedis(ctx, p.Redis, p.tag)
		err = choiceAsInputError(err)
	} else {
		front := chaos.RedisProxyConfig{AlterCommands: slices.ContainsFunc(r.scenario.Faults, chaos.Step.AltersCommands)}
		choice := resolvedChoice(p.Redis, p.redisMode)
		redis, err = servers.StartRedisBehind(ctx, front, choice, r.variant.Redis, r.unproxied.KeyPrefix)
	}
	if err != nil {
		return nil, err
	}
	r.onClose(func() {
		p.leave(redis.External())
		p.Warn(redis.Close())
	})
	return redis, nil
}

// leave takes this process out of its named service, if it has one, and keeps the data for any that remain.
func (p *Provider) leave(redis *external.Redis) {
	if p.member == nil {
		return
	}
	last, err := p.member.Leave()
	p.Warn(err)
	if !last {
		redis.KeepKeys()
		p.db.External().KeepTables()
	}
}
