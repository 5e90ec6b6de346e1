// Package runner is the run loop: it offers a scenario's load to a system, plays the faults,
// and tells each sink what happens.
//
//	            +-> loadgen.Generator -> Driver -+
//	scenario -> +-> chaos.Timeline ---> Targets -+-> system.System
//	            +-> probe.Sampler ----> Probes --+
//	                    |
//	                    +-> intervals and faults -> each Sink: the record, progress,
//	                                                Prometheus, abort rules
//
// It has two seams. A [system.System] is what is under test; the runner never asks which
// kind it has. A [Sink] takes the events of a run; the runner draws nothing itself.
//
// Make a [Runner] with [New], check a scenario with [Runner.Prepare], and call [Runner.Run],
// which returns the raw record. The comment on activeRun explains the loop itself.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

const maxRepeat = 1000

// Options say how scenarios are run.
type Options struct {
	// These are passed on to the systems; see [system.Options].
	Redis, DB, Link string
	Pipeline        int
	AllowExpire     bool

	Repeat  int // how often each variant is run; 0 is once
	Shard   record.Shard
	StartAt time.Time // when the first run's load starts; at once if zero
	// TuneGC lets a run change the garbage collector's setting while it lasts. It holds for
	// the whole process, so only a program that owns its process sets this.
	TuneGC bool

	Log io.Writer // for warnings; may be nil
	// Metrics, if set, is an address at which to publish the generator's own metrics.
	Metrics string
	// Progress, if set, makes the sink that shows a scenario's runs as they go.
	Progress func(record.Header) Sink
}

// A Runner runs scenarios one after another. Close it when the last is done.
type Runner struct {
	Options
	systems *system.Provider
}

// New returns a Runner that has started nothing yet.
func New(o Options) *Runner {
	o.Repeat, o.Shard.Count, o.Log = max(o.Repeat, 1), max(o.Shard.Count, 1), cmp.Or(o.Log, io.Discard)
	return &Runner{Options: o, systems: system.NewProvider(system.Options{
		Redis: o.Redis, DB: o.DB, Link: o.Link, Pipeline: o.Pipeline, AllowExpire: o.AllowExpire,
		Shard: o.Shard, Log: o.Log,
	})}
}

// Prepare checks that a document can be run here, and chooses its servers. If
// no scale is given and Redis is the embedded one, it scales the scenario down.
func (r *Runner) Prepare(ctx context.Context, d scenarios.Document, o scenarios.Options) (*scenarios.Scenario, error) {
	s, err := r.resolve(d, o)
	if err != nil {
		return nil, err
	}
	return r.systems.Prepare(ctx, s, o)
}

// Check is Prepare for a scenario that will not be run now. It chooses no servers, and so
// does not depend on what this machine has, unless the options name one.
func (r *Runner) Check(ctx context.Context, d scenarios.Document, o scenarios.Options) (*scenarios.Scenario, error) {
	if r.systems.NamesServers() {
		return r.Prepare(ctx, d, o)
	}
	s, err := r.resolve(d, o)
	if err != nil {
		return nil, err
	}
	return s, r.systems.CheckSources(s) // some sources depend on the link
}

// resolve makes the checks that need no server.
func (r *Runner) resolve(d scenarios.Document, o scenarios.Options) (*scenarios.Scenario, error) {
	s, err := d.Resolve(o)
	if err == nil {
		badOption := cmp.Or(r.systems.CheckOptions(s), r.checkOptions())
		err = errors.Join(badOption, system.Check(s, r.Shard))
	}
	return s, system.AsInputError(err)
}

func (r *Runner) checkOptions() error {
	switch {
	case r.Repeat > maxRepeat:
		return fmt.Errorf("--repeat is at most %d", maxRepeat)
	case r.Shard.Count > 1 && r.StartAt.IsZero():
		return errors.New("--shard needs --start-at, the same for every shard")
	case time.Until(r.StartAt) > 24*time.Hour:
		return errors.New("--start-at is more than a day away")
	}
	return nil
}

// Capabilities says what the system that a variant would run on can do. It starts nothing.
func (r *Runner) Capabilities(s *scenarios.Scenario, v scenarios.Variant) system.Capabilities {
	return r.systems.System(s, v).Capabilities()
}

// Close stops what was kept between runs, such as the database.
func (r *Runner) Close() error { return r.systems.Close() }
