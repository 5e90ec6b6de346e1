package system

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/httpapi"
)

// announceMargin is how long before a fault, and after it, the service is told
// that it is in force. A margin costs little: it only stops the model from
// hiding the machine's noise for that long.
const announceMargin = 100 * time.Millisecond

// referenceAdmin is what a run and its faults can do to the reference service, by a call or over HTTP.
type referenceAdmin interface {
	BeginLoad(ctx context.Context, at time.Time) error
	Expire(ctx context.Context, ids []catalog.ID) error
	Enable(ctx context.Context, name string) error
	Restart(ctx context.Context, down time.Duration) error
	ImpairDatabase(ctx context.Context, d time.Duration) error
	chaos.Messenger
}

// withAdminFaults adds the faults that a referenceAdmin makes possible.
func (b *base) withAdminFaults(can chaos.Abilities) chaos.Abilities {
	servesOthers := b.variant.Target != nil // whose writes make messages too
	can.Messages = b.variant.Service.Instances > 1 && (hasWrites(b.scenario) || servesOthers)
	can.Expire, can.NumericIDs, can.Restart, can.Mitigations = true, true, true, cache.MitigationNames()
	return can
}

func (b *base) setAdmin(admin referenceAdmin) {
	b.admin, b.targets.Service = admin, adminService{admin}
	b.targets.Messenger = admin
}

// connectAdmin takes the counters of a served reference service, and plays faults on it, over HTTP.
func (b *base) connectAdmin(baseURL string) {
	client := httpapi.NewClient(baseURL)
	b.onClose(client.Close)
	b.setAdmin(client)
	b.probes = append(b.probes, probe.Probe{Name: "The service", Read: func(ctx context.Context) meter.Stats {
		stats, err := client.Stats(ctx)
		if err != nil {
			return meter.Stats{}
		}
		return serviceStats(stats.Counts, stats.QueueLength)
	}})
}

func serviceStats(counts map[record.Metric]int64, queue int) meter.Stats {
	return meter.Stats{Counts: counts, Gauges: map[record.Metric]float64{record.QueueLength: float64(queue)}}
}

// adminService adapts a referenceAdmin to chaos.Service, which knows keys only as text.
type adminService struct{ referenceAdmin }

func (a adminService) Expire(ctx context.Context, keys []string) error {
	numbers, err := chaos.ProductIDs(keys)
	if err != nil {
		return err
	}
	ids := make([]catalog.ID, len(numbers))
	for i, n := range numbers {
		ids[i] = catalog.ID(n)
	}
	return a.referenceAdmin.Expire(ctx, ids)
}

// announceDatabaseFaults tells the reference service of each fault on its database, so
// that the fault's delay adds to the modelled query time and is not absorbed by it.
// It returns when the last is announced or ctx ends.
func (b *base) announceDatabaseFaults(ctx context.Context, t0 time.Time) error {
	s := b.scenario
	steps := slices.DeleteFunc(slices.Clone(s.Faults), func(step chaos.Step) bool { return !step.OnDatabase() })
	slices.SortFunc(steps, func(a, b chaos.Step) int { return cmp.Compare(a.At, b.At) })
	for _, step := range steps {
		until := s.Duration + s.Timeout
		if step.For > 0 {
			until = min(until, step.At+step.For)
		}
		if !lifecycle.Sleep(ctx, time.Until(t0.Add(step.At-announceMargin))) {
			return nil
		}
		left := max(time.Until(t0.Add(until+announceMargin)), 0)
		err := b.admin.ImpairDatabase(ctx, left)
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("the service could not be told of %s at %v: %w", step.Kind(), step.At, err)
		}
	}
	return nil
}
