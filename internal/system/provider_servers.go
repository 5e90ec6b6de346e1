package system

import (
	"context"
	"errors"
	"slices"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
)

// chooseServers decides where Redis and the database come from. Under auto only a server
// that has really started counts, since the scale, the faults and the record depend on it.
func (p *Provider) chooseServers(ctx context.Context, s *scenarios.Scenario) error {
	err := p.chooseRedis(ctx, s)
	if err == nil && p.dbMode == "" {
		err = p.chooseDB(ctx, s)
	}
	if err == nil {
		err = p.checkDatabaseCPU(s)
	}
	return choiceAsInputError(err)
}

func (p *Provider) chooseRedis(ctx context.Context, s *scenarios.Scenario) (err error) {
	var wanted []spec.Redis
	for _, v := range s.Variants {
		wanted = append(wanted, v.Redis)
	}
	if p.Redis == spec.Auto && p.redisMode == "" {
		p.redisMode, err = servers.AutoRedis(ctx, wanted, p.Warn)
		return err
	}
	for _, settings := range wanted {
		mode, err := servers.ChooseRedis(ctx, resolvedChoice(p.Redis, p.redisMode), settings)
		if err != nil {
			return err
		}
		p.redisMode = mode
	}
	return nil
}

func (p *Provider) chooseDB(ctx context.Context, s *scenarios.Scenario) (err error) {
	if p.DB != spec.Auto {
		p.dbMode, err = servers.ChooseDB(ctx, p.DB, s.DBServer)
		return err
	}
	p.db, err = servers.AutoDB(ctx, s.DBServer, p.Warn)
	if err == nil {
		p.dbMode = p.db.Mode()
	}
	return err
}

// choiceAsInputError marks servers that cannot do what the scenario asks as the user's mistake.
func choiceAsInputError(err error) error {
	if errors.As(err, new(spec.ChoiceError)) {
		return AsInputError(err)
	}
	return err
}

// resolvedChoice replaces auto with the mode that it came to, so that every run gets the
// same kind of server. A URL stays as the user gave it.
func resolvedChoice(choice, mode string) string {
	if choice == spec.Auto {
		return mode
	}
	return choice
}

// backends gives the database's address without its proxy, and the names that we may use.
func (p *Provider) backends() target.Backends {
	return target.Backends{
		KeyPrefix: p.tag.KeyPrefix(), Table: p.tag.Table(), Shared: p.member != nil,
		Driver: p.db.Driver, DSN: p.db.DirectDSN, Dir: p.dir.Path,
	}
}

// startDatabase makes sure that the database runs.
func (p *Provider) startDatabase(ctx context.Context, s *scenarios.Scenario) (err error) {
	if p.dir == nil {
		p.dir, err = local.NewTempDir()
	}
	if err == nil && p.db == nil {
		p.db, err = servers.StartDB(ctx, resolvedChoice(p.DB, p.dbMode), s.DBServer)
	}
	return err
}

// loadDatabase makes sure that the database holds the catalogue, without an earlier run's writes.
func (p *Provider) loadDatabase(ctx context.Context, s *scenarios.Scenario) (err error) {
	if p.joinsOthers() {
		return nil
	}
	switch data := s.Variants[0].Data; {
	case data != p.loaded:
		err = target.LoadDatabase(ctx, p.backends(), data)
		if err == nil {
			p.loaded, p.loadedPages = data, false
		}
	case p.dirty:
		err = target.ResetDatabase(ctx, p.backends(), data)
	}
	if err == nil && !p.loadedPages && mostDatabaseCPU(s) > 0 {
		err = target.LoadPages(ctx, p.backends())
		p.loadedPages = err == nil
	}
	p.dirty = hasWrites(s)
	return err
}

func hasWrites(s *scenarios.Scenario) bool {
	return slices.ContainsFunc(s.Traffic, func(stream loadgen.Stream) bool {
		return stream.Writes > 0 || stream.Keys.Trace != nil && stream.Keys.Trace.Writes
	})
}
