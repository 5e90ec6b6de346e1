// Package runner runs scenarios: it starts the servers and the service, offers
// the load, plays the faults and writes the record.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/units"
)

// The links between the generator and the reference service.
const (
	Direct = "direct"
	HTTP   = "http"
)

// embeddedRate is the load that the embedded Redis holds with room to spare.
const embeddedRate = 30_000

// Options say what scenarios run on.
type Options struct {
	Redis, DB string // auto if empty, local, docker, embedded or a URL
	Link      string // Direct if empty
	// Pipeline is the requests in flight on each connection of the HTTP link;
	// 0 pipelines only if the rate needs it.
	Pipeline    int
	Repeat      int
	Shard       record.Shard
	StartAt     time.Time // when the first run's load starts; at once if zero
	AllowExpire bool
	// Metrics is an address at which to publish the generator's own metrics.
	Metrics string

	Log      io.Writer // what is being started, and warnings; may be nil
	Progress bool      // also show each run as it goes
	Terminal bool      // Log is a terminal
}

// An InputError is a mistake that was found before any load.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

// AsInputError marks err, unless it is nil, as an InputError.
func AsInputError(err error) error {
	if err == nil {
		return nil
	}
	return InputError{err}
}

// A Runner runs scenarios one after another. It keeps its database between them;
// all else is fresh for each run.
type Runner struct {
	Options
	redisMode, dbMode string
	tag               servers.Tag // keeps our keys and table apart on a user's servers

	dir    *servers.TempDir
	db     *servers.Database
	loaded target.Data // what the database holds
	dirty  bool        // it may have been written to since
	swept  bool        // a user's servers have been rid of what killed runs left
}

// New returns a lab that has started nothing yet.
func New(o Options) *Runner {
	o.Redis, o.DB = cmp.Or(o.Redis, "auto"), cmp.Or(o.DB, "auto")
	o.Link, o.Repeat, o.Shard.Count = cmp.Or(o.Link, Direct), max(o.Repeat, 1), max(o.Shard.Count, 1)
	if o.Log == nil {
		o.Log = io.Discard
	}
	return &Runner{Options: o, tag: servers.NewTag()}
}

func (l *Runner) say(line string) { fmt.Fprintln(l.Log, line) }

// Prepare checks that a document can be run here, and chooses its servers. If
// no scale is given and Redis is the embedded one, it scales the scenario down.
func (l *Runner) Prepare(ctx context.Context, d scenarios.Document, o scenarios.Options) (*scenarios.Scenario, error) {
	s, err := d.Resolve(o)
	if err != nil {
		return nil, AsInputError(err)
	}
	if err := errors.Join(l.checkOptions(s), Check(s, l.Shard)); err != nil {
		return nil, AsInputError(err)
	}
	if err := l.chooseServers(ctx, s); err != nil {
		return nil, err
	}
	if peak := s.PeakRate() / s.Options.Load; l.redisMode == servers.Embedded && o.Scale == 0 && peak > embeddedRate {
		s, err = d.ResolveWithin(o, embeddedRate/peak)
		if err != nil {
			return nil, AsInputError(fmt.Errorf("the embedded Redis needs a lower load (make servers installs a real one): %w", err))
		}
	}
	return s, AsInputError(errors.Join(l.refuseFaults(s), l.refuseSourceless(s)))
}

// chooseServers settles the modes. Under auto only a server that has really
// started counts, since the scale, the faults and the record follow the mode.
func (l *Runner) chooseServers(ctx context.Context, s *scenarios.Scenario) error {
	if s.Variants[0].Target != nil {
		l.redisMode, l.dbMode = "none", "none"
		return nil
	}
	if err := l.chooseRedis(ctx, s); err != nil {
		return refuseChoice(err)
	}
	return refuseChoice(l.chooseDB(ctx, s))
}

func (l *Runner) chooseRedis(ctx context.Context, s *scenarios.Scenario) (err error) {
	var wanted []servers.RedisSettings
	for _, v := range s.Variants {
		wanted = append(wanted, v.Redis)
	}
	if l.Redis == servers.Auto && l.redisMode == "" {
		l.redisMode, err = servers.AutoRedis(ctx, wanted, l.warn)
		return err
	}
	for _, settings := range wanted {
		mode, err := servers.ChooseRedis(ctx, chosen(l.Redis, l.redisMode), settings)
		if err != nil {
			return err
		}
		l.redisMode = mode
	}
	return nil
}

func (l *Runner) chooseDB(ctx context.Context, s *scenarios.Scenario) (err error) {
	if l.dbMode != "" {
		return nil
	}
	if l.DB != servers.Auto {
		l.dbMode, err = servers.ChooseDB(ctx, l.DB, s.DBServer)
		return err
	}
	l.db, err = servers.AutoDB(ctx, s.DBServer, l.warn)
	if err == nil {
		l.dbMode = l.db.Mode()
	}
	return err
}

// refuseChoice marks servers that cannot do what the scenario asks as the user's mistake.
func refuseChoice(err error) error {
	if errors.As(err, new(servers.ChoiceError)) {
		return AsInputError(err)
	}
	return err
}

// chosen holds auto to the mode that it came to.
func chosen(choice, mode string) string {
	if mode == "" || mode == servers.URL {
		return choice
	}
	return mode
}

func (l *Runner) embeddedNote(s *scenarios.Scenario) string {
	return fmt.Sprintf("Redis is an embedded imitation, and the scenario runs at scale %v (%v at its peak). For the real servers at full scale: make servers",
		s.Options.Scale, units.Rate(s.PeakRate()))
}

// backends is the direct way to the database, and the names that we may use.
func (l *Runner) backends() target.Backends {
	return target.Backends{
		KeyPrefix: l.tag.KeyPrefix(), Table: l.tag.Table(),
		Driver: l.db.Driver, DSN: l.db.DirectDSN, Dir: l.dir.Path,
	}
}

// startDatabase makes sure that the database runs.
func (l *Runner) startDatabase(ctx context.Context, s *scenarios.Scenario) (err error) {
	if l.dir == nil {
		if l.dir, err = servers.NewTempDir(); err != nil {
			return err
		}
	}
	if l.db == nil {
		l.db, err = servers.StartDB(ctx, chosen(l.DB, l.dbMode), s.DBServer)
	}
	return err
}

// loadDatabase makes sure that the database holds the catalogue, unwritten.
func (l *Runner) loadDatabase(ctx context.Context, s *scenarios.Scenario) (err error) {
	switch data := s.Variants[0].Data; {
	case data != l.loaded:
		if err = target.LoadDatabase(ctx, l.backends(), data); err == nil {
			l.loaded = data
		}
	case l.dirty:
		err = target.ResetDatabase(ctx, l.backends(), data)
	}
	l.dirty = writes(s)
	return err
}

func writes(s *scenarios.Scenario) bool {
	for _, stream := range s.Traffic {
		if stream.Writes > 0 || stream.Keys.Trace != nil && stream.Keys.Trace.Writes {
			return true
		}
	}
	return false
}

// Close stops the database, or removes our tables from a user's own.
func (l *Runner) Close() (err error) {
	if l.db != nil {
		err = l.db.Close()
	}
	if l.dir != nil {
		err = errors.Join(err, l.dir.Close())
	}
	l.db, l.dir = nil, nil
	return err
}
