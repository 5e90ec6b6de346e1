package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/stack"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// watch adds a probe for each source of figures. A named series comes before a
// server's own counters, which hold all its clients.
func (o *ownService) watch(ctx context.Context, st *stage, s *scenarios.Scenario) error {
	addresses, err := secret.ExpandAll(o.Metrics.Redis, o.Metrics.Database, o.Metrics.Prometheus)
	if err != nil {
		return Refuse(err)
	}
	if err := o.watchRedis(ctx, st, s, addresses[0]); err != nil {
		return err
	}
	if addresses[1] != "" {
		db, err := stack.DialDB(ctx, addresses[1])
		if err != nil {
			return fmt.Errorf("target.metrics.database: %w", err)
		}
		st.onClose(func() { _ = db.Close() })
		st.follow("The database", probe{read: o.unlessNamed(db.Stats)})
		st.versions["db"], st.sources["db_queries"] = db.Version(), "MySQL status counters, of all the server's clients"
	}
	if addresses[2] != "" {
		if err := o.watchPrometheus(ctx, st, addresses[2]); err != nil {
			return fmt.Errorf("target.metrics.prometheus: %w", err)
		}
	}
	return nil
}

func (o *ownService) watchRedis(ctx context.Context, st *stage, s *scenarios.Scenario, address string) (err error) {
	needed := address != "" || slices.ContainsFunc(s.Faults, func(step chaos.Step) bool { return step.Expire != nil })
	if route := s.Proxies.Redis; address == "" && route != nil {
		address = route.Upstream
	}
	switch {
	case address == "" && needed:
		return Refuse(errors.New("expire needs the address of your Redis, in target.metrics.redis or proxies.redis"))
	case address == "":
		return nil
	}
	if o.redis, err = stack.DialRedis(ctx, address); err != nil && needed {
		return fmt.Errorf("target.metrics.redis: %w", err)
	} else if err != nil {
		st.notes = append(st.notes, o.hide(fmt.Sprintf("Redis gave no figures (%v); give its URL as target.metrics.redis.", err)))
		return nil
	}
	st.onClose(func() { _ = o.redis.Close() })
	st.follow("Redis", probe{o.unlessNamed(o.redis.Stats), record.RedisCPU})
	st.versions["redis"], st.sources["hit_ratio"] = o.redis.Version(), "Redis INFO, of all the server's clients"
	return nil
}

// unlessNamed drops the counts that a Prometheus series gives, so that one
// missed scrape does not switch a metric's source.
func (o *ownService) unlessNamed(read func(context.Context) stack.Stats) func(context.Context) stack.Stats {
	return func(ctx context.Context) stack.Stats {
		stats := read(ctx)
		for name := range o.Metrics.Series {
			delete(stats.Counts, record.Metric(name))
		}
		return stats
	}
}
