package system

import (
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/plan"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/units"
)

// Redis is filled in two steps. preload stores nearly everything, which may take seconds. Once t=0 is chosen, Arm
// stores the few keys that fall due in the run, so that the time spent on starting does not move their expiries.

// preload fills the cache, all but cache.batch.
func (r *reference) preload(ctx context.Context, redis *servers.Redis) (err error) {
	if r.provider.joinsOthers() {
		return nil
	}
	r.unproxied.Redis, err = redis.Direct().Options()
	if err != nil {
		return err
	}
	r.steady, err = plan.SteadyState(r.scenario, r.variant)
	if err != nil {
		return AsInputError(err)
	}
	r.preloadedAt = time.Now()
	stored := float64(r.variant.Cache.Preload.Of(r.variant.Data.Products))
	if r.steady != nil {
		stored = r.steady.Keys()
		err = r.loader().LoadSteady(ctx, r.preloadedAt, 0)
	} else {
		err = target.Preload(ctx, r.unproxied, r.variant.Settings, r.run.Plan.Seed)
	}
	if err != nil {
		return err
	}
	if err := redis.Sync(ctx); err != nil {
		return err
	}
	r.info.ArmTime += r.armTime(stored, time.Since(r.preloadedAt))

	switch cache := r.variant.Cache; {
	case r.steady != nil:
		const note = "The caches started in the steady state of the traffic of %s, with about %s keys in Redis."
		r.addNote(fmt.Sprintf(note, r.scenario.SteadyPhase(r.variant).Name, format.Number(stored)))
	case cache.Batch == nil && cache.TTL > r.scenario.Settle+r.scenario.Duration:
		const note = "The run never reaches the TTL of %s, so no key expires by itself; " +
			"cache.preload: steady or cache.batch makes some fall due."
		r.addNote(fmt.Sprintf(note, format.LongTime(cache.TTL.Seconds())))
	}
	return nil
}

// loader is the service's configuration with no proxies in the way.
func (r *reference) loader() target.Config {
	return target.Config{Settings: r.variant.Settings, Backends: r.unproxied, Seed: r.run.Plan.Seed, Steady: r.steady}
}

// armTime is a generous estimate of how long Arm takes. It goes by the time that
// the preload took, if that was of enough keys to tell.
func (r *reference) armTime(preloaded float64, preloadTime time.Duration) time.Duration {
	const enoughToTell, safetyFactor, margin = 1000, 4, 100 * time.Millisecond
	if r.variant.Cache.Batch == nil && r.steady == nil {
		return 0
	}
	perKey := 50*time.Microsecond + time.Duration(r.variant.Data.ValueSize)*20*time.Nanosecond
	if preloaded >= enoughToTell {
		perKey = safetyFactor * preloadTime / time.Duration(preloaded)
	}
	total := margin + perKey*time.Duration(r.batchSize())
	if r.steady == nil {
		return total
	}

	const serviceStart, perLocalEntry = 10 * time.Second, 5 * time.Microsecond
	began := time.Now()
	due := r.loader().CountDue(preloadTime + serviceStart + r.scenario.Settle + r.scenario.Duration)
	total += safetyFactor*time.Since(began) + perKey*time.Duration(due)
	if local := r.variant.Mitigations.LocalCache; local != nil {
		entries := min(local.Size, r.variant.Data.Products) * units.Count(r.variant.Service.Instances)
		total += perLocalEntry * time.Duration(entries)
	}
	return total
}

func (r *reference) batchSize() int64 {
	if r.variant.Cache.Batch == nil {
		return 0
	}
	return int64(min(r.variant.Cache.Batch.Top, r.variant.Data.Products))
}

// Arm stores the keys whose expiries are counted from t=0. The batch comes last, and replaces the steady state's.
func (r *reference) Arm(ctx context.Context, t0 time.Time) error {
	if err := r.limitDatabaseCPU(ctx); err != nil {
		return err
	}
	if err := r.armSteadyState(ctx, t0); err != nil {
		return err
	}
	if r.variant.Cache.Batch == nil || r.provider.joinsOthers() {
		return nil
	}
	due, err := target.LoadBatch(ctx, r.unproxied, r.variant.Settings, r.run.Plan.Seed, t0, r.scenario.Duration)
	const note = "Products of cache.batch that fell due during the run: %s of %s."
	r.addNote(fmt.Sprintf(note, format.Count(int64(due)), format.Count(r.batchSize())))
	return err
}

// armSteadyState makes the steady state that of the instant when the load begins, settling included. It stores
// again every key that would otherwise expire before the run is over.
func (r *reference) armSteadyState(ctx context.Context, t0 time.Time) error {
	if r.steady == nil {
		return nil
	}
	loadStart, end := t0.Add(-r.run.Plan.Settle), t0.Add(r.scenario.Duration+r.scenario.Timeout)
	if err := r.loader().LoadSteady(ctx, loadStart, end.Sub(r.preloadedAt)); err != nil {
		return err
	}
	if r.admin == nil {
		return nil // cachedrill serve, whose service has yet to start
	}
	return r.admin.BeginLoad(ctx, loadStart)
}
