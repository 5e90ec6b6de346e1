package system

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// healthPeriod is how often a run looks for something that has died.
const healthPeriod = 50 * time.Millisecond

// base is embedded by every System. It collects what Start sets up, and implements
// the methods that only hand that on.
type base struct {
	provider *Provider
	scenario *scenarios.Scenario
	variant  scenarios.Variant
	run      Run

	info    Info
	remarks Remarks
	targets *chaos.Targets
	probes  []probe.Probe
	admin   referenceAdmin // nil unless this shard controls a reference service
	// health is polled while the load runs, and the first error stops it. Each
	// check reports something that died unasked, and must be quick.
	health   []func() error
	cleanups []func()
}

func newBase(p *Provider, s *scenarios.Scenario, v scenarios.Variant) base {
	environment := record.Environment{Sources: map[string]string{}, Versions: map[string]string{}}
	return base{provider: p, scenario: s, variant: v, info: Info{Environment: environment}}
}

func (b *base) Arm(context.Context, time.Time) error { return nil }

func (b *base) Probes() []probe.Probe { return b.probes }

func (b *base) Targets() *chaos.Targets { return b.targets }

func (b *base) Watch(ctx context.Context, t0 time.Time) error {
	ctx, cancel := context.WithCancel(ctx)
	var announcer sync.WaitGroup
	if b.admin != nil {
		announcer.Go(func() { b.addProblem(b.announceDatabaseFaults(ctx, t0)) })
	}
	err := b.awaitFailure(ctx)
	cancel()
	announcer.Wait()
	return err
}

// awaitFailure returns the first error of a health check, or nil once ctx ends.
func (b *base) awaitFailure(ctx context.Context) error {
	for lifecycle.Sleep(ctx, healthPeriod) {
		for _, check := range b.health {
			if err := check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Finish looks once more for something that died, since the run may have ended between two polls.
func (b *base) Finish(context.Context) Remarks {
	for _, check := range b.health {
		b.addProblem(check())
	}
	return b.remarks
}

// Close runs the cleanups, the latest first.
func (b *base) Close() {
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
}

func (b *base) onClose(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

func (b *base) addNote(note string) { b.remarks.Notes = append(b.remarks.Notes, note) }

// addProblem makes the run invalid, unless err is nil.
func (b *base) addProblem(err error) {
	if err != nil {
		b.remarks.Problems = append(b.remarks.Problems, err)
	}
}
