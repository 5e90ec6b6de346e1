package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// watch adds a probe for each source of figures, once the service is ready.
func (o *ownService) watch(ctx context.Context, st *stage, s *scenarios.Scenario) error {
	nameTargetSources(st.sources, s, o.Target)
	if len(o.Command) > 0 {
		if err := o.watchProcesses(ctx, st, s); err != nil {
			return err
		}
	}
	if o.Reference { // it gives its own counters
		return nil
	}
	if err := o.watchRedis(ctx, st, s); err != nil {
		return err
	}
	if err := o.watchDatabase(ctx, st); err != nil {
		return err
	}
	return o.watchPrometheus(ctx, st, s)
}

func (o *ownService) watchRedis(ctx context.Context, st *stage, s *scenarios.Scenario) error {
	address, err := secret.Expand(redisAddress(s.Proxies, o.Target))
	expires := slices.ContainsFunc(s.Faults, func(step chaos.Step) bool { return step.Expire != nil })
	switch {
	case err != nil:
		return AsInputError(err)
	case address == "" && expires:
		return AsInputError(errors.New("expire needs the address of your Redis, in target.metrics.redis or proxies.redis"))
	case address == "":
		return nil
	}

	figures := slices.DeleteFunc(slices.Concat(keyspaceFigures, redisFigures), o.hasSeries)
	o.redis, err = servers.DialRedis(ctx, address)
	if err != nil && (expires || o.Metrics.Redis != "") {
		return fmt.Errorf("target.metrics.redis: %w", err)
	}
	if err != nil { // the proxy's upstream, which may need a password
		reason := fmt.Sprintf("Redis gave no figures (%v); give its URL as target.metrics.redis", err)
		st.notes = append(st.notes, st.secrets.Hide(reason)+".")
		return st.lacks(s, figures, reason)
	}
	st.onClose(func() { _ = o.redis.Close() })
	st.follow("Redis", probe{o.unlessNamed(o.redis.Stats), record.RedisCPU})
	st.versions["redis"] = o.redis.Version()
	return st.lacks(s, absentFrom(ctx, o.redis.Stats, figures), silentRedis)
}

func (o *ownService) watchDatabase(ctx context.Context, st *stage) error {
	address, err := secret.Expand(o.Metrics.Database)
	if err != nil || address == "" {
		return AsInputError(err)
	}
	db, err := servers.DialDB(ctx, address)
	if err != nil {
		return fmt.Errorf("target.metrics.database: %w", err)
	}
	st.onClose(func() { _ = db.Close() })
	st.follow("The database", probe{read: o.unlessNamed(db.Stats)})
	st.versions["db"] = db.Version()
	return nil
}

func (o *ownService) hasSeries(m record.Metric) bool { return o.Metrics.Series[string(m)] != "" }

// unlessNamed drops the counts that a Prometheus series gives, so that one
// missed scrape does not switch a metric's source.
func (o *ownService) unlessNamed(read func(context.Context) servers.Stats) func(context.Context) servers.Stats {
	return func(ctx context.Context) servers.Stats {
		stats := read(ctx)
		for name := range o.Metrics.Series {
			delete(stats.Counts, record.Metric(name))
		}
		return stats
	}
}

// lacks is for figures that prove, before any load, to have no source after all.
// It refuses the run if a rule depends on one.
func (st *stage) lacks(s *scenarios.Scenario, figures []record.Metric, reason string) error {
	for _, figure := range figures {
		delete(st.sources, string(figure))
	}
	return refuseRules(s, st.variantIn(s), lacking(figures, st.secrets.Hide(reason)))
}

func (st *stage) variantIn(s *scenarios.Scenario) scenarios.Variant {
	return s.Variants[slices.IndexFunc(s.Variants, func(v scenarios.Variant) bool { return v.Name == st.variant })]
}

// retract is for figures that prove not to be measured once the run is over. They
// are taken out of its intervals, so an expectation on one has no data. If an
// abort rule depended on one, the run was not guarded, and the error says so.
func (st *stage) retract(s *scenarios.Scenario, figures []record.Metric, reason string) error {
	st.unknown = append(st.unknown, figures...)
	st.noteUnknown(figures, reason)
	for _, rule := range s.Abort {
		if lacking(figures, reason).of(rule.Metric) != "" {
			return fmt.Errorf("the abort rule on %s had no true figure to watch", rule.Metric)
		}
	}
	return nil
}

func (st *stage) noteUnknown(figures []record.Metric, reason string) {
	var names []string
	for _, figure := range figures {
		names = append(names, string(figure))
	}
	st.notes = append(st.notes, st.secrets.Hide(fmt.Sprintf("No data for %s: %s.", strings.Join(names, ", "), reason)))
}
