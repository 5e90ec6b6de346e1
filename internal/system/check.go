package system

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/units"
)

const maxPipeline = 4096

// Check finds what no choice of servers or link could run on this shard. It starts nothing
// and connects to nothing. The check command does this, and every run begins with it.
func Check(s *scenarios.Scenario, shard record.Shard) error {
	mostCapable := &Provider{
		Options:   Options{Link: record.HTTPLink, AllowExpire: true, Shard: shard},
		redisMode: spec.Local, dbMode: spec.Local,
	}
	notReady := s.CheckEnvironment()
	err := errors.Join(notReady, s.CheckScale(), mostCapable.CheckFaults(s))
	if notReady == nil { // the rest needs the scenario's files and variables
		err = errors.Join(err, mostCapable.CheckSources(s), mostCapable.checkPrograms(s), mostCapable.checkSystems(s))
	}
	return AsInputError(s.Document.Secrets().HideError(err))
}

// CheckOptions finds an option that is out of range, or does not go with the scenario's System.
func (p *Provider) CheckOptions(s *scenarios.Scenario) error {
	can := p.System(s, s.Variants[0]).Capabilities()
	startsRedis := s.Proxies.Redis.StartsRedis()
	switch {
	case p.Link != record.DirectLink && p.Link != record.HTTPLink:
		return units.Unknown("link", p.Link, []string{record.DirectLink, record.HTTPLink})
	case p.Pipeline != 0 && !can.Configurable:
		return errors.New("--pipeline is for --link http; for your own service, set target.pipeline")
	case p.Pipeline < 0 || p.Pipeline > maxPipeline || p.Pipeline != 0 && can.InProcess:
		return fmt.Errorf("--pipeline takes 1 to %d, and goes with --link http", maxPipeline)
	case startsRedis && endpoint.IsURL(p.Redis):
		return errors.New("--redis takes auto, local, docker or embedded here; " +
			"give the URL of your own Redis as proxies.redis.upstream")
	case !can.Configurable && (p.DB != spec.Auto || p.Redis != spec.Auto && !startsRedis):
		return errors.New("--redis and --db choose the reference service's servers; " +
			"name those of your own under proxies and target.metrics")
	case p.Shard.Count > 1 && !can.Shardable:
		return errors.New("shards share one service: start `cachedrill serve`, " +
			"and give the scenario target: {url: URL/products/{key}, reference: true}")
	}
	return nil
}

// CheckFaults finds a fault that the chosen servers or the service cannot do. It needs
// nothing of this machine's environment, so it suits a scenario that will run elsewhere.
func (p *Provider) CheckFaults(s *scenarios.Scenario) error {
	for _, v := range s.Variants {
		can := p.System(s, v).Capabilities()
		for i, step := range s.Faults {
			if err := step.CheckSupported(can.Faults); err != nil {
				return v.ErrorAt(err, "faults", strconv.Itoa(i))
			}
		}
	}
	return nil
}

// CheckSources finds an abort rule or an expectation that can have no data on the
// chosen link and servers.
func (p *Provider) CheckSources(s *scenarios.Scenario) error {
	for _, v := range s.Variants {
		if err := checkRules(s, v, p.System(s, v).Capabilities().Unmeasured); err != nil {
			return err
		}
	}
	if p.Shard.Count > 1 {
		const reason = "only shard 0 reads server figures, so the other shards would go on; " +
			"use availability or a latency, which every shard sees"
		return checkAbortRules(s, s.Variants[0], describeAll(serverFigures, reason))
	}
	return nil
}

// checkPrograms refuses an exec fault whose programs this machine lacks. Only the first
// shard plays faults.
func (p *Provider) checkPrograms(s *scenarios.Scenario) error {
	for i, step := range s.Faults {
		if step.Exec == nil || p.Shard.Index > 0 {
			continue
		}
		if err := step.Exec.Find(s.Document.Dir); err != nil {
			return s.Variants[0].ErrorAt(err, "faults", strconv.Itoa(i))
		}
	}
	return nil
}

func (p *Provider) checkSystems(s *scenarios.Scenario) error {
	for _, v := range s.Variants {
		if err := p.System(s, v).Check(); err != nil {
			return err
		}
	}
	return nil
}
