package cache

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// Warmup has each instance, when it starts and while it already serves, load the products that were most read
// before into Redis and its local cache. Keys that are present cost no query, and the rest pass through mutex,
// db_limit and breaker like any miss.
type Warmup struct {
	Top         units.Count `yaml:"top" default:"10k" min:"1" max:"10M" scale:"true" doc:"How many of the most popular products."`
	Concurrency int         `yaml:"concurrency" default:"10" min:"1" max:"1024" scale:"true" doc:"Products that an instance loads at once."`
}

func (Warmup) configure(*store) {}

// prepare has the instance warm up once: when it starts, or when the mitigation is enabled.
func (w Warmup) prepare(in *instance) installer {
	if in.group.warmupList == nil {
		in.group.warmupList = w.products(in.group)
	}
	if c := in.group.config; !in.group.opened.Load() && c.Steady != nil && c.Mitigations.Warmup != nil {
		return nil // a service in a steady state started long ago
	}
	begin := sync.OnceFunc(func() {
		in.runInBackground(func(ctx context.Context) { in.warm(ctx, slices.Values(in.group.warmupList)) })
	})
	return func(p *path) { p.onServing = append(p.onServing, begin) }
}

// products lists what to load: the most read in a sample of the past, as an access log would give them, or
// with no past the lowest IDs.
func (w Warmup) products(g *Group) []catalog.ID {
	if g.config.History == nil {
		return slices.Collect(g.catalog.Top(w.Top))
	}
	var ids []catalog.ID
	for _, seen := range g.config.mostSeen(0, int(w.Top)) {
		ids = append(ids, seen.id)
	}
	return ids
}

// Warmed says what a warm-up did with the products it was given.
type Warmed struct {
	Loaded  int `json:"loaded"`
	Present int `json:"present"` // in Redis already
	Absent  int `json:"absent"`  // not in the database
	Failed  int `json:"failed"`
}

const (
	defaultWarmConcurrency = 10 // when the mitigation is off
	firstWarmBackoff       = 20 * time.Millisecond
	maxWarmBackoff         = time.Second
)

// WarmTop warms the products with the n lowest IDs.
func (g *Group) WarmTop(ctx context.Context, n units.Count) Warmed {
	return g.Warm(ctx, g.catalog.Top(n))
}

// Warm has each instance in turn load the products, and returns when all are done or ctx ends. It reports what
// the first did, since the others find that one's keys in Redis. It works with the mitigation off too.
func (g *Group) Warm(ctx context.Context, ids iter.Seq[catalog.ID]) (done Warmed) {
	instances := g.running()
	if instances == nil {
		for range ids {
			done.Failed++
		}
		return done
	}
	done = instances[0].warm(ctx, ids)
	for _, in := range instances[1:] {
		in.warm(ctx, ids)
	}
	return done
}

func (in *instance) warm(ctx context.Context, ids iter.Seq[catalog.ID]) (done Warmed) {
	var loads errgroup.Group
	loads.SetLimit(defaultWarmConcurrency)
	if w := in.group.config.possible().Warmup; w != nil {
		loads.SetLimit(w.Concurrency)
	}
	var mu sync.Mutex
	for id := range ids {
		if ctx.Err() != nil {
			break
		}
		loads.Go(func() error {
			present, err := in.warmWithBackoff(asBackground(ctx), id)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case errors.Is(err, catalog.ErrNotFound):
				done.Absent++
			case err != nil:
				done.Failed++
			case present:
				done.Present++
			default:
				done.Loaded++
			}
			return nil
		})
	}
	_ = loads.Wait() // failures are counted, not returned
	return done
}

// warmWithBackoff waits longer each time that it is refused, since requests need the database more.
func (in *instance) warmWithBackoff(ctx context.Context, id catalog.ID) (present bool, err error) {
	for backoff := firstWarmBackoff; ; backoff *= 2 {
		present, err = in.warmOne(ctx, id)
		if catalog.Answered(err) || backoff > maxWarmBackoff {
			return present, err
		}
		if sleep(ctx, backoff) != nil {
			return present, err
		}
	}
}

// warmOne puts a product in Redis unless it is present there, and then in the local cache.
func (in *instance) warmOne(ctx context.Context, id catalog.ID) (present bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, in.group.config.Timeout)
	defer cancel()
	p := in.path.Load()
	e, err := p.cached(id)
	present = err == nil
	if present {
		_, err = e.answer(id)
	} else if errors.Is(err, errMiss) {
		_, err = p.miss(ctx, id)
	}
	if err == nil && p.local != nil {
		_, err = p.read(ctx, id)
	}
	return present, err
}
