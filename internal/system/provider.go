package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// embeddedRate is the load that the embedded Redis holds with room to spare.
const embeddedRate = 30_000

// Options say what scenarios run on.
type Options struct {
	Redis, DB string // auto if empty, local, docker, embedded or a URL
	Link      string // to the reference service: record.DirectLink if empty, or record.HTTPLink
	// Pipeline is the requests in flight on each connection of the HTTP link;
	// 0 pipelines only if the rate needs it.
	Pipeline    int
	Shard       record.Shard
	AllowExpire bool      // expire faults may remove keys from a user's Redis
	Log         io.Writer // for warnings; may be nil
}

// A Provider makes the System of each run, one run at a time. It keeps the reference
// service's database between runs, since that is slow to load. All else is fresh for each.
type Provider struct {
	Options
	redisMode, dbMode string               // what Redis and DB came to; empty until they are chosen
	tag               external.Tag         // keeps our keys and table apart on a user's servers
	member            *external.Membership // nil unless it serves a named service

	dir              *local.TempDir
	db               *servers.Database
	loaded           catalog.Data // what the database holds
	loadedPages      bool         // it also has the tables of database.cpu
	dirty            bool         // it may have been written to since
	removedLeftovers bool         // a user's servers have been rid of what killed runs left
}

// NewProvider returns a Provider that has started nothing yet.
func NewProvider(o Options) *Provider {
	o.Redis, o.DB = cmp.Or(o.Redis, spec.Auto), cmp.Or(o.DB, spec.Auto)
	o.Link, o.Log = cmp.Or(o.Link, record.DirectLink), cmp.Or(o.Log, io.Discard)
	return &Provider{Options: o, tag: external.NewTag()}
}

// System returns the System for one run of a variant, not yet started. This is the only
// place that decides which kind a scenario gets.
func (p *Provider) System(s *scenarios.Scenario, v scenarios.Variant) System {
	b := newBase(p, s, v)
	switch {
	case v.Target != nil && v.Target.Reference:
		return &standaloneReference{standalone: standalone{base: b, target: v.Target}}
	case v.Target != nil:
		return &userService{standalone: standalone{base: b, target: v.Target}}
	case p.Link == record.HTTPLink:
		return &servedReference{reference: reference{base: b}}
	default:
		return &directReference{reference: reference{base: b}}
	}
}

// Prepare chooses the servers for a scenario that has passed Check, and refuses what they
// cannot do. o is what s was resolved with. If it gives no scale and Redis is the embedded
// one, the scenario that Prepare returns is scaled down to suit it.
func (p *Provider) Prepare(
	ctx context.Context, s *scenarios.Scenario, o scenarios.Options,
) (_ *scenarios.Scenario, err error) {
	if p.System(s, s.Variants[0]).Capabilities().Configurable {
		if err := p.chooseServers(ctx, s); err != nil {
			return nil, err
		}
		peak := s.PeakRate() / s.Options.Load
		if p.redisMode == spec.Embedded && o.Scale == 0 && peak > embeddedRate {
			s, err = s.Document.ResolveWithin(o, embeddedRate/peak)
		}
		if err != nil {
			err = fmt.Errorf("the embedded Redis needs a lower load (make servers installs a real one): %w", err)
			return nil, AsInputError(err)
		}
	}
	if s.Proxies.Redis.StartsRedis() && p.Shard.Index == 0 {
		if err := p.chooseRedis(ctx, s); err != nil {
			return nil, choiceAsInputError(err)
		}
	}
	return s, AsInputError(errors.Join(p.CheckFaults(s), p.CheckSources(s)))
}

// NamesServers reports whether the options choose Redis or the database, rather than leave both to auto.
func (p *Provider) NamesServers() bool { return p.Redis != spec.Auto || p.DB != spec.Auto }

// Close stops the database, or removes our tables from a user's own.
func (p *Provider) Close() (err error) {
	if p.db != nil {
		err = p.db.Close()
	}
	if p.member != nil {
		err = errors.Join(err, p.member.Close()) // after the tables have gone, if they are to
	}
	if p.dir != nil {
		err = errors.Join(err, p.dir.Close())
	}
	p.db, p.dir, p.member = nil, nil, nil
	return err
}

// Warn logs err, unless it is nil.
func (p *Provider) Warn(err error) {
	if err != nil {
		fmt.Fprintln(p.Log, "warning:", err)
	}
}
